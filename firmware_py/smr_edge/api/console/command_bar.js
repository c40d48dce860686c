// The buttons under the header. Each dialog says what the command will do in the present authority.

import { call } from "./api.js";
import { confirmRequest, notify, send } from "./commands.js";
import { byId, html } from "./dom.js";
import { prose, sentence } from "./format.js";

const RESET =
  "This clears the controller's latches, once their causes have gone. The plant's own trip is reset at the plant.";
const SHUTDOWN = "The controller writes its shutdown set points, and stays latched until a reset.";
const ADVISED_SHUTDOWN =
  "The controller latches a shutdown as advice. It carries that out if it gets control before a reset.";
const NOT_WRITING =
  "Nothing is being written, so this will NOT shut the plant down now. Use the plant's own controls for that.";
const HAND_OVER =
  "The controller stops writing, and disarms the plant's watchdog. It will no longer hold, run back or shut down the plant.";
const TAKE_CONTROL = "The controller starts writing set points again, from the plant's present ones.";
const onStandby = (pair) =>
  `This box is the standby, so it will refuse this. Use the console of the other box, at ${pair.peer_address}.`;

function confirmAction(action, verb, meaning, warning = "") {
  const content = [html("p", {}, meaning), html("p", { class: "problem" }, warning)];
  return confirmRequest({ title: `${verb}?`, content, verb, order: () => ({ action }) });
}

function confirmShutdown(status) {
  if (status.pair?.role === "standby") confirmAction("shutdown", "Shut down", SHUTDOWN, onStandby(status.pair));
  else if (status.authority === "autonomous") confirmAction("shutdown", "Shut down", SHUTDOWN);
  else confirmAction("shutdown", "Shut down", ADVISED_SHUTDOWN, NOT_WRITING);
}

const REFRESH_MS = 1000;

/** The dialog follows the controller for as long as it is open, since an alarm may change the answer. */
async function confirmTakingControl(plant) {
  const next = async () => sentence(prose(plant, (await call("preview/control")).next));
  let box;
  try {
    box = confirmAction("autonomous", "Take control", TAKE_CONTROL, await next());
  } catch {
    notify("The controller does not say what it would do next. Try again.", true);
  }
  if (!box) return;
  const warning = box.querySelector(".problem");
  async function refresh() {
    warning.textContent = await next().catch(() => "The controller does not say what it would do next.");
  }
  const timer = setInterval(refresh, REFRESH_MS);
  box.addEventListener("close", () => clearInterval(timer));
}

export function commandBar(plant) {
  for (const action of ["hold", "resume"]) byId(action).onclick = () => send({ action });
  byId("reset").onclick = () => confirmAction("reset", "Reset", RESET);
  const handOver = byId("hand-over");
  handOver.hidden = !plant.may_write;
  return (status) => {
    byId("hold").toggleAttribute("data-idle", status.held_by != null);
    byId("resume").toggleAttribute("data-idle", status.held_by == null);
    byId("shutdown").toggleAttribute("data-idle", status.state === "shutdown");
    byId("shutdown").onclick = () => confirmShutdown(status);
    handOver.textContent = status.handed_over ? "Take control…" : "Hand over…";
    handOver.onclick = status.handed_over
      ? () => confirmTakingControl(plant)
      : () => confirmAction("advisory", "Hand over", HAND_OVER);
  };
}
