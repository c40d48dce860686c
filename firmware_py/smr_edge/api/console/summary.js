// The header: what an operator must know without looking further.

import { byId, html } from "./dom.js";
import { RANK, prose, words } from "./format.js";

const STATES = { hold: "low", run_back: "medium", shutdown: "high" };

function put(id, text, detail = "", mark = "") {
  byId(id).className = mark;
  byId(id).lastElementChild.replaceChildren(text, detail && " ", html("small", {}, detail));
}

function showCondition({ condition, confidence, nearest_condition: nearest, alarms }) {
  if (condition === "unknown")
    return put("condition", "Unknown", nearest ? `nearest: ${words(nearest)}` : "", "bad");
  const accident = alarms.some((alarm) => alarm.name === `accident:${condition}`);
  const sureness = confidence == null ? "" : `${Math.floor(100 * confidence)} % sure`;
  put("condition", words(condition), sureness, accident ? "high" : "");
}

function showInputs({ channels, links }) {
  const readings = Object.values(channels);
  const good = readings.filter((reading) => reading.quality === "good").length;
  const down = Object.keys(links).filter((name) => !links[name]);
  if (down.length) put("inputs", "Link down", down.join(", "), "bad");
  else put("inputs", `${good} of ${readings.length}`, "good", good < readings.length ? "bad" : "");
}

function showAlarms({ alarms, cleared_alarms: cleared }) {
  const standing = alarms.filter((alarm) => !alarm.shelved_until_s);
  const fresh = [...standing, ...cleared].filter(
    (alarm) => !alarm.acknowledged && !alarm.shelved_until_s,
  ).length;
  const shelved = alarms.length - standing.length;
  const worst = standing.map((alarm) => alarm.priority).sort((a, b) => RANK[a] - RANK[b])[0];
  const details = [fresh && `${fresh} new`, shelved && `${shelved} shelved`].filter(Boolean);
  put("alarm-count", standing.length ? `${standing.length} active` : "None", details.join(", "), worst);
}

export function summary(plant) {
  byId("plant-name").textContent = byId("plant-name").title = plant.name;
  const speed = plant.speed > 1.001 ? ` · sped up ${Math.round(plant.speed)}×` : "";
  return (status) => {
    const advising = status.authority === "advisory";
    const state = status.state === "run_back" ? "Run-back" : words(status.state);
    put("state", state, advising && status.state !== "steady" ? "advised" : "", STATES[status.state]);
    put(
      "authority",
      words(status.authority),
      advising ? "writes nothing" : "",
      advising && plant.may_write ? "low" : "",
    );
    showCondition(status);
    showInputs(status);
    showAlarms(status);
    byId("reason").textContent = prose(status.reason);
    byId("clock").textContent = `Cycle ${status.cycle.toLocaleString("en")}${speed}`;
    document.title = `${state} · ${plant.name}`;
  };
}
