// The journal's events, newest first: what the controller did, for whom, and why. People can filter
// them and page back. New events are added on top without disturbing the pages below.

import { call, every } from "./api.js";
import { dayOf, isToday, timeOfDay, zoneOf } from "./clock.js";
import { byId, html } from "./dom.js";
import { alarmTitle, prose, spaced, stateInWords, words } from "./format.js";

const FETCH_MS = 2000;
const TYPING_MS = 250;
const MOST_ROWS = 1000; // of a page that is left open; paging back lifts it
const FALLBACKS = ["hold", "run_back", "shutdown"];
const FILTERS = {
  All: "",
  Alarms: "alarm,cleared",
  States: "state,authority,guard",
  Requests: "request",
  Plans: "plan,arrival,dispatch",
  Pair: "peer",
  Restarts: "controller",
  Changes: "change",
};

function heading(plant, { kind, subject, advised }) {
  const about = spaced(prose(plant, subject));
  switch (kind) {
    case "alarm":
      return `Alarm: ${alarmTitle(plant, subject)}`;
    case "cleared":
      return `Cleared: ${alarmTitle(plant, subject)}`;
    case "state":
      return stateInWords(subject) + (advised && subject !== "steady" ? " advised" : "");
    case "plan":
      return `${advised ? "Advised plan" : "Plan"} for ${about}`;
    case "arrival":
      return `Arrived at ${about}`;
    case "peer": // a change of this box's role, or an event of the other box
      return `${["active", "standby", "following"].includes(subject) ? "Pair" : "Other box"}: ${about}`;
    case "request":
      return `Request: ${about}`;
    case "change":
      return `${words(subject)} changed`;
    default:
      return `${words(kind)} ${about}`;
  }
}

function detail(plant, { kind, message }) {
  // A plan lists its edges, and each starts where the one before it ends.
  const text = prose(plant, message);
  return kind === "plan" ? text.replace(/, [^,→]+ → /g, " → ") : text;
}

/** Keys and values stand exactly as they do in the configuration. */
function differenceList({ differences, more_differences: more }) {
  const value = (text) => (text == null ? html("i", {}, "not set") : text);
  const lines = differences.map(({ place, before, after }) =>
    html("span", {}, html("code", {}, place), " ", value(before), " → ", html("b", {}, value(after))),
  );
  const rest = more > 0 && html("span", {}, `and ${more} more, which \`smr changes\` lists`);
  return html("span", { class: "differences" }, lines, rest);
}

function row(plant, event) {
  const { unix_s: unixS, kind, subject } = event;
  const abnormal = ["alarm", "guard", "controller", "change"].includes(kind) || (kind === "state" && FALLBACKS.includes(subject));
  const dayAndZone = `${isToday(unixS) ? "" : `${dayOf(unixS)} `}${zoneOf(unixS)}`;
  return html(
    "li",
    { class: abnormal && "abnormal", "data-event": event.id },
    html("time", { datetime: new Date(1000 * unixS).toISOString() }, timeOfDay(unixS), " ", html("small", {}, dayAndZone)),
    html(
      "p",
      {},
      html("b", { title: subject }, heading(plant, event)),
      kind === "change"
        ? differenceList(event)
        : kind !== "arrival" && event.message !== "" && ` · ${detail(plant, event)}`,
    ),
  );
}

export function eventLog(plant) {
  const [list, kinds, text, note] = ["events", "event-kinds", "event-text", "event-note"].map(byId);
  const earlier = html("button", { id: "earlier-events", onclick: () => pageBack().catch(failed) }, "Earlier events");
  const ending = html("span");
  const footer = html("li", { class: "empty" }, earlier, ending);
  let view = null; // { filter, day, events (newest first), more, pagedBack } of what is on show

  const failed = () => (note.textContent = "not up to date");
  const chosenFilter = () => ({ kinds: kinds.value, text: text.value.trim() });
  const rows = (events) => events.map((event) => row(plant, event));

  async function fetchPage(query) {
    const given = Object.entries(query).filter(([, value]) => value !== "");
    const { events, more } = await call(`events?${new URLSearchParams(given)}`);
    return { events: events.reverse(), more };
  }

  function showFooter() {
    earlier.hidden = !view.more;
    ending.textContent = view.more ? "" : view.events.length ? "No earlier events" : "No events";
  }

  async function refresh() {
    const filter = JSON.stringify(chosenFilter());
    const page = await fetchPage(chosenFilter());
    if (filter !== JSON.stringify(chosenFilter())) return;
    const day = new Date().toDateString(); // today's rows have no date, so midnight redraws them
    const newCount = view ? page.events.findIndex(({ id }) => id === view.events[0]?.id) : -1;
    const continues = newCount >= 0 && view.filter === filter && view.day === day;
    if (continues && (view.pagedBack || view.events.length < MOST_ROWS)) {
      const added = page.events.slice(0, newCount);
      view.events.unshift(...added);
      list.prepend(...rows(added));
    } else {
      view = { filter, day, ...page, pagedBack: false };
      list.replaceChildren(...rows(page.events), footer);
    }
    showFooter();
    note.textContent = "";
  }

  async function pageBack() {
    const [asked, before] = [view, view.events.at(-1).id];
    const page = await fetchPage({ ...JSON.parse(view.filter), before });
    if (view !== asked || view.events.at(-1).id !== before) return;
    view.events.push(...page.events);
    Object.assign(view, { more: page.more, pagedBack: true });
    footer.before(...rows(page.events));
    showFooter();
  }

  kinds.append(...Object.entries(FILTERS).map(([label, value]) => html("option", { value }, label)));
  let typingTimer;
  kinds.onchange = text.oninput = () => {
    clearTimeout(typingTimer);
    typingTimer = setTimeout(() => refresh().catch(failed), TYPING_MS);
  };
  byId("enlarge-events").onclick = ({ target }) =>
    target.setAttribute("aria-pressed", byId("event-panel").classList.toggle("large"));
  every(FETCH_MS, refresh, failed);
}
