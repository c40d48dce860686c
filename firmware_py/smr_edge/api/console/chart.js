// Draws one trend. A sample is { timeS, low, high, incomplete }: the least and the greatest value in a
// step of time. Both are drawn, and never their mean, which may be a value that the plant never had.

import { svg } from "./dom.js";
import { fixed } from "./format.js";

export const INSET = { left: 42, right: 4, top: 5, bottom: 18 };
export const LEAST_GAP_PX = 3; // an outage stays visible however long the span
const THREE_LABELS_PX = 210;

/** Round limits that hold the samples, and never so tight that noise looks like an event. */
function valueScale(point, samples) {
  const values = samples.flatMap(({ low, high }) => (low == null ? [] : [low, high]));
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

/** The samples in runs that may be joined by a line: no reading is missing and no gap lies between. */
function unbrokenRuns(samples, gaps) {
  const runs = [];
  let previous = null;
  for (const sample of samples) {
    const between = (gap) => gap.from_s < sample.timeS && gap.to_s > previous.timeS;
    const continues = previous?.low != null && !previous.incomplete && !gaps.some(between);
    if (sample.low != null && continues) runs.at(-1).push(sample);
    else if (sample.low != null) runs.push([sample]);
    previous = sample;
  }
  return runs;
}

const text = (x, y, anchor, label) => svg("text", { x, y, "text-anchor": anchor }, label);

/** `view` is what all the trends share: nowS, spanS, stepS, cursorS, gaps and timeLabel(timeS). */
export function drawChart(element, point, samples, view) {
  const { nowS, spanS, stepS, cursorS, gaps, timeLabel } = view;
  const { left, top } = INSET;
  const [right, bottom] = [element.clientWidth - INSET.right, element.clientHeight - INSET.bottom];
  if (right <= left || bottom <= top) return;
  const { low, high, step } = valueScale(point, samples);
  const x = (timeS) => Math.max(right - ((nowS - timeS) / spanS) * (right - left), left);
  const y = (value) => bottom - ((value - low) / (high - low)) * (bottom - top);

  const line = (run, edge) =>
    run.map((sample) => `${x(sample.timeS).toFixed(1)} ${y(sample[edge]).toFixed(1)}`).join("L");
  const runs = unbrokenRuns(samples, gaps);
  const outlines = runs.map((run) => `M${line(run, "low")}L${line([...run].reverse(), "high")}Z`);

  function strip(name, fromS, toS, stripTop) {
    const width = Math.max(x(toS) - x(fromS), LEAST_GAP_PX);
    const stripLeft = Math.min(x(fromS), right - width);
    return svg("rect", { class: name, x: stripLeft, width, y: stripTop, height: bottom - stripTop });
  }
  const badReadings = samples
    .filter((sample) => sample.incomplete)
    .map(({ timeS }) => strip("no-reading", timeS - stepS / 2, timeS + stepS / 2, bottom - 4));

  const ticks = Array.from({ length: Math.round((high - low) / step) + 1 }, (_, index) => low + index * step);
  const decimals = Math.ceil(-Math.log10(step) - 1e-9);
  const gridLines = ticks.slice(1, -1).map((tick) => `M${left} ${y(tick)}H${right}`);
  const timesY = bottom + 15; // clear of the lowest value's label
  const timeLabels = [
    text(left, timesY, "middle", timeLabel(nowS - spanS)),
    right - left >= THREE_LABELS_PX &&
      text((left + right) / 2, timesY, "middle", timeLabel(nowS - spanS / 2)),
    text(right, timesY, "end", timeLabel(nowS)),
  ];
  element.replaceChildren(
    svg("rect", { class: "plot", x: left, y: top, width: right - left, height: bottom - top }),
    svg("path", { class: "grid", d: gridLines.join("") }),
    ...ticks.map((tick) => text(left - 4, y(tick) + 3.5, "end", fixed(tick, decimals))),
    svg("g", { class: "times" }, timeLabels),
    svg("path", { class: "curve", d: outlines.join("") }),
    ...badReadings,
    ...gaps.map((gap) => strip("gap", gap.from_s, gap.to_s, top)),
    svg("path", { class: "cursor", d: cursorS == null ? "" : `M${x(cursorS)} ${top}V${bottom}` }),
  );
}
