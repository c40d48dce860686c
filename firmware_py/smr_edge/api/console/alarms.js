// The alarm list: priority by shape, number and colour; flashing until acknowledged.

import { confirmRequest, send } from "./commands.js";
import { byId, classes, html, redraw } from "./dom.js";
import { RANK, alarmTitle, duration, isBypassed, isShelved, needsAttention, prose } from "./format.js";

const DURATIONS_S = [900, 3600, 8 * 3600, 86400];
const CONSEQUENCES = {
  refuse_increase: { autonomous: "refuses increases", advisory: "advises no increase" },
  hold: { autonomous: "holds", advisory: "advises a hold" },
  run_back: { autonomous: "runs back", advisory: "advises a run-back" },
  shutdown: { autonomous: "shuts down", advisory: "advises a shutdown" },
};
const TIMED_ACTIONS = {
  shelve: {
    verb: "Shelve",
    meaning: "It stops asking for attention until the time is up. Its consequence stays in force.",
    longest: "longest_shelve_s",
  },
  bypass: {
    verb: "Bypass",
    meaning:
      "For maintenance. Until the time is up this alarm only warns: it will not refuse an increase, hold or " +
      "run back, so the plant may move on toward its target at once. The journal records who asked.",
    longest: "longest_bypass_s",
  },
};

function confirmTimed(plant, alarm, action) {
  const { verb, meaning, longest } = TIMED_ACTIONS[action];
  const durationsS = new Set(DURATIONS_S.map((seconds) => Math.min(seconds, plant[longest])));
  const options = [...durationsS].map((seconds) => html("option", { value: seconds }, duration(seconds)));
  confirmRequest({
    title: `${verb} ${alarmTitle(plant, alarm.name)}`,
    content: [html("p", {}, meaning), html("label", {}, "For", html("select", { name: "duration_s" }, options))],
    verb,
    order: (fields) => ({ action, subject: alarm.name, duration_s: Number(fields.get("duration_s")) }),
  });
}

function buttons(plant, alarm) {
  const button = (label, onclick) => html("button", { class: "command", onclick }, label);
  const atOnce = (action) => () => send({ action, subject: alarm.name, duration_s: 0 });
  const asking = (action) => () => confirmTimed(plant, alarm, action);
  return [
    needsAttention(alarm) && button("Acknowledge", atOnce("acknowledge")),
    isShelved(alarm) ? button("Unshelve", atOnce("shelve")) : alarm.active && button("Shelve…", asking("shelve")),
    isBypassed(alarm)
      ? button("End bypass", atOnce("bypass"))
      : alarm.active && alarm.may_bypass && button("Bypass…", asking("bypass")),
  ];
}

function row(plant, alarm) {
  const marks = classes(
    alarm.priority,
    isShelved(alarm) && "shelved",
    isBypassed(alarm) && "bypassed",
    needsAttention(alarm) && "unacknowledged",
    !alarm.active && "cleared",
  );
  const firstOut = alarm.first_out && html("span", { class: "first-out" }, "first out");
  return html(
    "li",
    { class: marks, "data-alarm": alarm.name },
    html("span", { class: "priority", title: `${alarm.priority} priority` }, RANK[alarm.priority]),
    html("b", { title: alarm.name }, alarmTitle(plant, alarm.name), firstOut),
    // The message holds the numbers of the moment when the alarm came.
    html("p", {}, html("span", { class: "quiet" }, "When raised: "), prose(plant, alarm.message)),
    html("div", {}, html("small"), html("span", {}, buttons(plant, alarm))),
  );
}

function remarks(alarm, { time_s: nowS, authority }) {
  return [
    `${duration(nowS - alarm.since_s)} ago`,
    alarm.active ? CONSEQUENCES[alarm.consequence]?.[authority] : "cleared",
    alarm.chattering && "chattering",
    isShelved(alarm) && `shelved for ${duration(alarm.shelved_until_s - nowS)}`,
    isBypassed(alarm) && `bypassed for ${duration(alarm.bypassed_until_s - nowS)}`,
  ];
}

/** The first-out alarm stays on top, and shelved ones go last. Otherwise the controller's order holds. */
const place = (alarm) => (alarm.first_out ? 0 : isShelved(alarm) ? 2 : 1);

export function alarmList(plant) {
  const list = byId("alarms");
  byId("acknowledge-all").onclick = () => send({ action: "acknowledge" });
  return (status) => {
    const alarms = [...status.alarms, ...status.cleared_alarms].sort((a, b) => place(a) - place(b));
    redraw(list, alarms, () =>
      alarms.length ? alarms.map((alarm) => row(plant, alarm)) : html("li", { class: "empty" }, "No alarms"),
    );
    list.querySelectorAll("small").forEach((note, index) => {
      note.textContent = remarks(alarms[index], status).filter(Boolean).join(" · ");
    });
    const nothingToAcknowledge = alarms.every((alarm) => alarm.acknowledged);
    byId("acknowledge-all").toggleAttribute("data-idle", nothingToAcknowledge);
  };
}
