// A target in all three modes, side by side, and the request for one of them.

import { Refusal, call } from "./api.js";
import { confirmRequest, notify } from "./commands.js";
import { html } from "./dom.js";
import { duration, figures, labelOf, pointNamed, prose, spaced, words } from "./format.js";
import { trajectory } from "./trajectory.js";

const MOST_TRAJECTORIES = 4;
const ROUNDING = 0.01; // a smaller difference between two costs is not worth a remark
const LEAST = { economic: "energy", maneuver: "time", stable: "overshoot" };

function route({ path, edges }) {
  const way = (id) => (id.includes(":") ? ` (${id.slice(id.indexOf(":") + 1)})` : "");
  if (path.length === 1) return `Stays at ${spaced(path[0])}`;
  return edges
    .map((id, index) => `→ ${spaced(path[index + 1])}${way(id)}`.replaceAll(" ", "\u00a0"))
    .join(" ");
}

function costInWords(plant, name, amount) {
  if (name === "time") return duration(amount);
  const unit = (name === "energy" && plant.energy_unit) || "(relative)";
  return `${figures(amount, 3)} ${unit}`;
}

/** When the governor would get there, what holds it back, and the channels that matter most. */
function outlook(plant, { arrival_s: arrivalS, binding, reason, times_s: timesS, channels }) {
  const heldBack = binding && `, held back by ${labelOf(pointNamed(plant, binding)).toLowerCase()}`;
  const arrival = arrivalS == null ? "Would not arrive" : `Arrives in ${duration(arrivalS)}`;
  const shown = channels.filter((trace) => trace.name !== binding);
  shown.splice(1, 0, ...channels.filter((trace) => trace.name === binding));
  return [
    html("p", { class: "arrival" }, html("b", {}, arrival), heldBack || ""),
    html("p", { class: "problem" }, !binding && reason ? words(prose(plant, reason)) : null),
    ...shown
      .slice(0, MOST_TRAJECTORIES)
      .map((trace) => trajectory(pointNamed(plant, trace.name), trace, timesS, arrivalS)),
  ];
}

/** Why a mode is not the best by its own measure: the graph keeps some edges for other modes. */
function beaten(modes) {
  const routes = Object.entries(modes).filter(([, option]) => option.reaches && option.edges.length > 0);
  return routes.flatMap(([mode, { costs }]) => {
    const measure = LEAST[mode];
    const better = routes.find(([, other]) => other.costs[measure] < costs[measure] * (1 - ROUNDING));
    return better ? [`${words(better[0])} takes less ${measure}, on edges that ${mode} mode may not use.`] : [];
  });
}

function card(plant, mode, option, chosen) {
  const cost = (name) =>
    html(
      "tr",
      { class: name === LEAST[mode] && "least" },
      html("th", {}, words(name)),
      html("td", {}, costInWords(plant, name, option.costs[name])),
    );
  const radio = html("input", { type: "radio", name: "mode", value: mode, checked: chosen });
  return html(
    "label",
    { class: "mode" },
    html("p", {}, radio, html("b", {}, words(mode)), html("small", {}, ` least ${LEAST[mode]}`)),
    option.edges.length > 0 && html("table", {}, ["time", "energy", "overshoot"].map(cost)),
    option.forecast && outlook(plant, option.forecast),
    html("p", {}, route(option)),
    html("p", { class: "problem" }, option.problem && prose(plant, option.problem)),
  );
}

export async function preview(plant, target, presentMode) {
  let answer;
  try {
    answer = await call(`preview?${new URLSearchParams({ target })}`);
  } catch (error) {
    return notify(
      `No preview: ${error instanceof Refusal ? error.message : "the controller does not answer"}`,
      true,
    );
  }
  const cards = Object.entries(answer.modes).map(([mode, option]) =>
    card(plant, mode, option, mode === presentMode),
  );
  confirmRequest({
    title: `Go to ${spaced(target)}`,
    content: [
      html("div", { class: "modes" }, cards),
      html("p", { class: "quiet" }, beaten(answer.modes).join(" ")),
      html("p", { class: "problem" }, answer.caution && words(prose(plant, answer.caution))),
    ],
    verb: "Request",
    wide: true,
    order: (fields) => ({ action: "target", subject: target, mode: fields.get("mode") }),
  });
}
