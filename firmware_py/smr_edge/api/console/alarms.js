// The alarm list: priority by shape, number and colour; flashing until acknowledged.

import { confirmRequest, send } from "./commands.js";
import { byId, classes, html, redraw } from "./dom.js";
import { RANK, duration, labelOf, prose, spaced, words } from "./format.js";

const SHELF_S = [900, 3600, 8 * 3600, 86400];
const CONSEQUENCES = {
  refuse_increase: "refuses increases",
  hold: "holds",
  run_back: "runs back",
  shutdown: "shuts down",
};

function title(plant, alarm) {
  const [kind, subject] = alarm.name.split(/:(.*)/s);
  const channel = plant.channels.find((point) => point.name === subject);
  return `${words(kind)}: ${channel ? labelOf(channel) : prose(spaced(subject))}`;
}

function shelve(plant, alarm) {
  const spans = new Set(SHELF_S.map((seconds) => Math.min(seconds, plant.longest_shelve_s)));
  const options = [...spans].map((seconds) => html("option", { value: seconds }, duration(seconds)));
  confirmRequest({
    title: `Shelve ${title(plant, alarm)}`,
    content: [
      html("p", {}, "It stops asking for attention. Its consequence stays in force."),
      html("label", {}, "For", html("select", { name: "duration_s" }, options)),
    ],
    verb: "Shelve",
    order: (fields) => ({
      action: "shelve",
      subject: alarm.name,
      duration_s: Number(fields.get("duration_s")),
    }),
  });
}

function row(plant, alarm) {
  const button = (label, onclick) => html("button", { class: "command", onclick }, label);
  const shelved = alarm.shelved_until_s != null;
  const buttons = shelved
    ? button("Unshelve", () => send({ action: "shelve", subject: alarm.name, duration_s: 0 }))
    : [
        !alarm.acknowledged &&
          button("Acknowledge", () => send({ action: "acknowledge", subject: alarm.name })),
        alarm.active && button("Shelve…", () => shelve(plant, alarm)),
      ];
  const standing = shelved ? "shelved" : !alarm.acknowledged && "unacknowledged";
  return html(
    "li",
    { class: classes(alarm.priority, standing, !alarm.active && "cleared") },
    html("span", { class: "priority", title: `${alarm.priority} priority` }, RANK[alarm.priority]),
    html("b", { title: alarm.name }, title(plant, alarm)),
    html("p", {}, alarm.message),
    html("small"),
    html("div", {}, buttons),
  );
}

function remarks(alarm, nowS) {
  return [
    `${duration(nowS - alarm.since_s)} ago`,
    alarm.first_out && "first out",
    alarm.active ? CONSEQUENCES[alarm.consequence] : "cleared",
    alarm.shelved_until_s && `shelved for ${duration(alarm.shelved_until_s - nowS)}`,
  ];
}

export function alarmList(plant) {
  const list = byId("alarms");
  byId("acknowledge-all").onclick = () => send({ action: "acknowledge" });
  return (status) => {
    const alarms = [...status.alarms, ...status.cleared_alarms];
    alarms.sort((a, b) => Boolean(a.shelved_until_s) - Boolean(b.shelved_until_s));
    redraw(list, alarms, () =>
      alarms.length ? alarms.map((alarm) => row(plant, alarm)) : html("li", { class: "empty" }, "No alarms"),
    );
    list.querySelectorAll("small").forEach((note, index) => {
      note.textContent = remarks(alarms[index], status.time_s).filter(Boolean).join(" · ");
    });
    byId("acknowledge-all").toggleAttribute(
      "data-idle",
      alarms.every((alarm) => alarm.acknowledged),
    );
  };
}
