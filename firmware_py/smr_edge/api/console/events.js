// The journal's latest events, newest first: what the controller did, for whom, and why.

import { call, every } from "./api.js";
import { byId, html, redraw } from "./dom.js";
import { clockTime, prose, spaced, words } from "./format.js";

const FETCH_MS = 2000;
const FALLBACKS = ["hold", "run_back", "shutdown"];

function heading(kind, subject) {
  if (kind === "alarm" || kind === "cleared") return `${words(kind)}: ${spaced(subject.split(":")[0])}`;
  const lead = { plan: "Plan for ", arrival: "Arrived at ", request: "Request: ", guard: "Guard " }[kind];
  return lead ? lead + prose(spaced(subject)) : words(subject);
}

function row({ unix_s: unixS, kind, subject, message }) {
  const date = new Date(1000 * unixS);
  const today = date.toDateString() === new Date().toDateString();
  const day = today ? "" : `${date.toLocaleDateString([], { month: "short", day: "numeric" })} `;
  const abnormal = kind === "alarm" || kind === "guard" || (kind === "state" && FALLBACKS.includes(subject));
  return html(
    "li",
    { class: abnormal && "abnormal" },
    html("time", { datetime: date.toISOString(), title: date.toString() }, day + clockTime(date)),
    html(
      "p",
      {},
      html("b", { title: subject }, heading(kind, subject)),
      kind !== "arrival" && ` · ${prose(kind === "plan" ? message.replace(/, \w+>/g, " → ") : message)}`,
    ),
  );
}

export function eventLog() {
  async function refresh() {
    const { events } = await call("events");
    redraw(byId("events"), events, () =>
      events.length ? events.reverse().map(row) : html("li", { class: "empty" }, "Nothing yet"),
    );
    byId("event-note").textContent = "";
  }
  every(FETCH_MS, refresh, () => (byId("event-note").textContent = "not up to date"));
}
