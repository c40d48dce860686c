// A level or an output as the target, and what the plant is following.

import { fullTime } from "./clock.js";
import { confirmRequest } from "./commands.js";
import { byId, html } from "./dom.js";
import { spaced } from "./format.js";
import { preview } from "./preview.js";

function inWords({ source, asked, level, output, following, has_sources: hasSources, upcoming }, unit) {
  const target = output == null ? spaced(asked ?? "") : `${asked} (at ${level} ${unit})`;
  const startsEarly = source === "schedule" && upcoming?.target === asked;
  return [
    source && `The ${source} asks for ${target}${startsEarly ? `, due at ${fullTime(upcoming.unix_s)}` : ""}.`,
    hasSources && !following && "That comes before the demand and the schedule.",
    upcoming && !startsEarly && `Next: ${spaced(upcoming.target)}, ${fullTime(upcoming.unix_s)}.`,
  ]
    .filter(Boolean)
    .join(" ");
}

function confirmFollowing({ low, high, unit }) {
  const meaning = `The demand signal or the schedule may then move the plant anywhere from ${low} to ${high} ${unit}.`;
  confirmRequest({
    title: "Follow the grid?",
    content: html("p", {}, meaning),
    verb: "Follow",
    order: () => ({ action: "follow" }),
  });
}

export function dispatchPanel(plant) {
  const range = plant.dispatch;
  if (!range) return () => {};
  let mode;
  const output = range.output_unit ? ` or ${range.output_unit}` : "";
  const field = html("input", {
    name: "target",
    required: true,
    autocomplete: "off",
    "aria-label": "Target",
    placeholder: `In ${range.unit}${output}`,
    title: `A level from ${range.low} to ${range.high} ${range.unit}${range.output_unit ? `, or an output such as 40 ${range.output_unit}` : ""}`,
  });
  const follow = html(
    "button",
    { type: "button", class: "command", onclick: () => confirmFollowing(range) },
    "Follow…",
  );
  function submitted(event) {
    event.preventDefault();
    preview(plant, field.value.trim(), mode);
  }
  const note = html("p", { class: "quiet" });
  const form = html("form", { onsubmit: submitted }, field, html("button", {}, "Preview"), follow);
  byId("dispatch").append(form, note);
  return ({ plan, dispatch }) => {
    mode = plan.mode;
    follow.hidden = !dispatch?.has_sources;
    note.textContent = dispatch ? inWords(dispatch, range.unit) : "";
  };
}
