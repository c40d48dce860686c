// The header: what an operator must know without looking further.

import { fullTime } from "./clock.js";
import { byId, html } from "./dom.js";
import { RANK, isBypassed, isShelved, needsAttention, prose, stateInWords, words } from "./format.js";

const STATE_MARKS = { hold: "low", run_back: "medium", shutdown: "high" };
// The condition is debounced, so for a while it may be one that the classifier no longer believes.
const LEAST_CONFIDENCE = 0.5;

export function put(id, text, detail = "", mark = "") {
  byId(id).className = mark;
  byId(id).lastElementChild.replaceChildren(text, detail && " ", html("small", {}, detail));
}

const counted = (count, what) => count > 0 && `${count} ${what}`;

function showAuthority(plant, { authority, handed_over: handedOver, pair }) {
  if (authority === "autonomous") return put("authority", "Autonomous");
  if (pair?.peer_writes) return put("authority", "Autonomous", "on the other box");
  put("authority", "Advisory", handedOver ? "handed over, writes nothing" : "writes nothing", plant.may_write ? "low" : "");
}

function showCondition({ condition, confidence, nearest_condition: nearest, alarms }) {
  if (condition === "unknown")
    return put("condition", "Unknown", nearest ? `nearest: ${words(nearest)}` : "", "bad");
  const mark = alarms.some((alarm) => alarm.name === `accident:${condition}`) ? "high" : "";
  if (confidence == null) put("condition", words(condition), "", mark);
  else if (confidence < LEAST_CONFIDENCE) put("condition", words(condition), "now in doubt", mark);
  else put("condition", words(condition), `${Math.floor(100 * confidence)} % sure`, mark);
}

function showInputs({ channels, links, set_aside: setAside }) {
  const down = Object.keys(links).filter((name) => !links[name]);
  if (down.length) return put("inputs", "Link down", down.join(", "), "bad");
  const names = Object.keys(channels);
  const good = names.filter((name) => channels[name].quality === "good" && !setAside.includes(name)).length;
  const detail = ["good", counted(setAside.length, "set aside")].filter(Boolean).join(", ");
  put("inputs", `${good} of ${names.length}`, detail, good < names.length ? "bad" : "");
}

function showAlarms({ alarms, cleared_alarms: cleared }) {
  const standing = alarms.filter((alarm) => !isShelved(alarm));
  const all = [...alarms, ...cleared];
  const details = [
    counted(standing.filter(needsAttention).length, "new"),
    counted(cleared.filter(needsAttention).length, "cleared unseen"),
    counted(all.filter(isShelved).length, "shelved"),
    counted(all.filter(isBypassed).length, "bypassed"),
  ];
  const worst = standing.map((alarm) => alarm.priority).sort((a, b) => RANK[a] - RANK[b])[0];
  const text = standing.length || details.some(Boolean) ? `${standing.length} active` : "None";
  put("alarm-count", text, details.filter(Boolean).join(", "), worst);
}

export function summary(plant) {
  byId("plant-name").textContent = byId("plant-name").title = plant.name;
  const speed = plant.speed > 1.001 ? ` · sped up ${Math.round(plant.speed)}×` : "";
  return (status) => {
    const state = stateInWords(status.state) + (status.advised ? " advised" : "");
    put("state", state, "", STATE_MARKS[status.state]);
    put("held", "", status.held_by ?? "", "low");
    byId("held").hidden = status.held_by == null;
    showAuthority(plant, status);
    showCondition(status);
    showInputs(status);
    showAlarms(status);
    byId("reason").textContent = prose(plant, status.reason);
    byId("clock").textContent = `${fullTime(status.unix_s)}${speed}`;
    byId("clock").title = `Cycle ${status.cycle.toLocaleString("en")}`;
    document.title = `${state} · ${plant.name}`;
  };
}
