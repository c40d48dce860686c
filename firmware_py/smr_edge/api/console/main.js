// Builds the page for the configured plant, feeds it, and watches the feed.

import { alarmList } from "./alarms.js";
import { call, every, identify, redeemTicket, session } from "./api.js";
import { fullTime } from "./clock.js";
import { commandBar } from "./command_bar.js";
import { askForToken, enableCommands, explained, notify, showUser } from "./commands.js";
import { byId } from "./dom.js";
import { dispatchPanel } from "./dispatch.js";
import { eventLog } from "./events.js";
import { duration } from "./format.js";
import { graphPanel } from "./graph.js";
import { horn } from "./horn.js";
import { marginList } from "./margins.js";
import { pairPanel, withPairsAuthority } from "./pair.js";
import { plantPanel } from "./plant.js";
import { summary } from "./summary.js";
import { trendPanel } from "./trends.js";

const POLL_MS = 700;
const LOST_MS = 3500;
const IDENTIFY_MS = 2000; // a token may be revoked at any time

let described = null; // the plant that the page was built for
let panels = [];
let audible = null;
let identifiedAt = 0;
let latest = null;
let freshAt = null;
let trouble = "Connecting to the controller.";
let mayHaveRestarted = true;
let asked = false;

function build(plant) {
  const trends = trendPanel(plant);
  panels = [summary, pairPanel, commandBar, marginList, dispatchPanel].map((panel) => panel(plant));
  panels.push(...[alarmList(plant), graphPanel(plant), plantPanel(plant, trends.add)].map(withPairsAuthority));
  panels.push(trends.update);
  audible = horn(plant);
  eventLog(plant);
  for (const path of plant.scripts) import(`..${path}`).then((extra) => extra.start(plant));
}

async function connect() {
  const plant = await call("plant");
  if (described === null) build(plant);
  else if (described !== JSON.stringify(plant)) location.reload();
  described = JSON.stringify(plant);
  mayHaveRestarted = false;
}

async function poll() {
  if (mayHaveRestarted || (session.role && Math.abs(Date.now() - identifiedAt) > IDENTIFY_MS)) {
    await identify();
    identifiedAt = Date.now();
  }
  if (mayHaveRestarted) await connect();
  const status = await call("status");
  if (!status.scanning) {
    trouble = status.cycle
      ? "The controller answers, but its scan has stopped."
      : "The controller is starting.";
    freshAt &&= Math.min(freshAt, Date.now() - LOST_MS);
  } else {
    panels.forEach((update) => update(status));
    audible.update(status);
    // Only now, so that a page which cannot draw does not pass for a live one.
    [latest, freshAt, trouble] = [status, Date.now(), "The controller does not answer."];
  }
  watchFeed();
}

function pollFailed(error) {
  mayHaveRestarted = true;
  trouble = error.status === 401 ? "Sign in to see this plant." : "The controller does not answer.";
  if (error.status === 401 && !asked) askForToken();
  asked ||= error.status === 401;
}

function blank() {
  const margins = latest.margins.map((margin) => ({
    ...margin,
    status: "unknown",
    bound: null,
    note: "no feed",
  }));
  panels.forEach((update) => update({ ...latest, margins, channels: {}, setpoints: {}, residuals: [] }));
  byId("inputs").lastElementChild.textContent = "No feed";
}

function watchFeed() {
  const ageMs = freshAt === null ? Infinity : Math.abs(Date.now() - freshAt);
  const wasLive = session.live;
  session.live = ageMs < LOST_MS;
  document.body.classList.toggle("lost", !session.live);
  showUser();
  enableCommands();
  if (session.live) return;
  if (wasLive) blank();
  if (latest) audible.feedLost();
  const since = latest
    ? ` What you see is from ${fullTime(freshAt / 1000)}, ${duration(ageMs / 1000)} ago.`
    : "";
  byId("feed-why").textContent = trouble + since;
  document.title = "NO FEED";
}

const redeem = () => redeemTicket().catch((error) => notify(explained(error), true));

await redeem();
addEventListener("hashchange", redeem);
document.addEventListener("visibilitychange", watchFeed);
setInterval(watchFeed, 250);
every(POLL_MS, poll, pollFailed);
