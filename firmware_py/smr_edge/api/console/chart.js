// One trend. A sample is [time, low, high], and null values leave a gap.

import { svg } from "./dom.js";
import { duration, fixed } from "./format.js";

export const INSET = { left: 42, right: 4, top: 5, bottom: 15 };

/** Round limits that hold the samples, and never so tight that noise looks like an event. */
function scale(point, samples) {
  const values = samples.flatMap(([, low, high]) => (low == null ? [] : [low, high]));
  if (point.discrete || !values.length)
    return { low: point.low, high: point.high, step: point.high - point.low };
  const [least, most] = [Math.min(...values), Math.max(...values)];
  const span = Math.max(1.1 * (most - least), 20 * (point.noise ?? 0), (point.high - point.low) / 100);
  const power = 10 ** Math.floor(Math.log10(span / 3));
  const step = [1, 2, 5, 10].find((factor) => factor * power >= span / 3) * power;
  const middle = (least + most) / 2;
  // Instruments read a little below zero, which is not worth a whole division.
  const from = Math.max(middle - span / 2, least > -0.02 * span ? 0 : -Infinity);
  return { low: step * Math.floor(from / step), high: step * Math.ceil((middle + span / 2) / step), step };
}

function unbroken(samples) {
  const runs = [[]];
  for (const sample of samples) {
    if (sample[1] == null) runs.push([]);
    else runs.at(-1).push(sample);
  }
  return runs.filter((run) => run.length);
}

export function drawChart(element, point, samples, nowS, spanS, cursorS) {
  const [right, bottom] = [element.clientWidth - INSET.right, element.clientHeight - INSET.bottom];
  if (right <= INSET.left || bottom <= INSET.top) return;
  const { low, high, step } = scale(point, samples);
  const x = (timeS) => right - ((nowS - timeS) / spanS) * (right - INSET.left);
  const y = (value) => bottom - ((value - low) / (high - low)) * (bottom - INSET.top);
  const line = (run, pick) =>
    run.map((sample) => `${x(sample[0]).toFixed(1)} ${y(pick(sample)).toFixed(1)}`).join("L");
  const runs = unbroken(samples);
  const ranges = runs.map((run) => `M${line(run, (s) => s[1])}L${line([...run].reverse(), (s) => s[2])}Z`);
  const curves = runs.map((run) => `M${line(run, (s) => (s[1] + s[2]) / 2)}h0`);
  const ticks = Array.from({ length: Math.round((high - low) / step) + 1 }, (_, index) => low + index * step);
  const text = (left, top, anchor, label) => svg("text", { x: left, y: top, "text-anchor": anchor }, label);
  element.replaceChildren(
    svg("rect", {
      class: "plot",
      x: INSET.left,
      y: INSET.top,
      width: right - INSET.left,
      height: bottom - INSET.top,
    }),
    svg("path", {
      class: "grid",
      d: ticks
        .slice(1, -1)
        .map((tick) => `M${INSET.left} ${y(tick)}H${right}`)
        .join(""),
    }),
    ...ticks.map((tick) =>
      text(INSET.left - 4, y(tick) + 3.5, "end", fixed(tick, Math.ceil(-Math.log10(step) - 1e-9))),
    ),
    text(INSET.left, bottom + 12, "start", `−${duration(spanS)}`),
    text(x(nowS - spanS / 2), bottom + 12, "middle", `−${duration(spanS / 2)}`),
    text(right, bottom + 12, "end", "now"),
    svg("path", { class: "range", d: ranges.join("") }),
    svg("path", { class: "curve", d: curves.join("") }),
    svg("path", { class: "cursor", d: cursorS == null ? "" : `M${x(cursorS)} ${INSET.top}V${bottom}` }),
  );
}
