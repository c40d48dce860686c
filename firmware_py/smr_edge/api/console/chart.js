// Draws one trend. A sample is { timeS, low, high, incomplete }: the least and the greatest value in a
// step of time. Both are drawn, and never their mean, which may be a value that the plant never had.

import { svg } from "./dom.js";
import { fixed } from "./format.js";

export const INSET = { left: 42, right: 4, top: 5, bottom: 18 };
export const LEAST_GAP_PX = 3; // an outage stays visible however long the span
const THREE_LABELS_PX = 210;

/** Round limits that hold the samples, and never so tight that noise looks like an event. */
export function valueScale(point, samples) {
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

const line = (run, edge, x, y) =>
  run.map((sample) => `${x(sample.timeS).toFixed(1)} ${y(sample[edge]).toFixed(1)}`).join("L");
const outline = (run, x, y) => `M${line(run, "low", x, y)}L${line([...run].reverse(), "high", x, y)}Z`;
const text = (x, y, anchor, label) => svg("text", { x, y, "text-anchor": anchor }, label);

/** The outline of a band and the line through its middle. Both break where a value is null. */
export function bandPaths({ timesS, values, lower, upper }, x, y) {
  const samples = timesS.map((timeS, at) => ({ timeS, middle: values[at], low: lower[at], high: upper[at] }));
  const runs = unbrokenRuns(samples, []);
  return {
    band: runs.map((run) => outline(run, x, y)).join(""),
    line: runs.map((run) => `M${line(run, "middle", x, y)}`).join(""),
  };
}

/** A line that steps at each change of { timeS, value }, up to `endS`. */
function steps(changes, endS, x, y) {
  const step = ({ timeS, value }, at) => {
    const joined = changes[at - 1]?.value != null;
    const toS = changes[at + 1]?.timeS ?? endS;
    return value == null ? "" : `${joined ? "L" : "M"}${x(timeS)} ${y(value)}H${x(toS)}`;
  };
  return changes.map(step).join("");
}

/**
 * `view` is what all the trends share: nowS, spanS, aheadS, stepS, cursorS, gaps and timeLabel(timeS).
 * `forecast` is what `bandPaths` takes, and `demand` what `steps` takes; a point may have neither.
 */
export function drawChart(element, point, samples, view, forecast, demand = []) {
  const { nowS, spanS, aheadS, stepS, cursorS, gaps, timeLabel } = view;
  const { left, top } = INSET;
  const [right, bottom] = [element.clientWidth - INSET.right, element.clientHeight - INSET.bottom];
  if (right <= left || bottom <= top) return;
  const others = [...(forecast ? [...forecast.lower, ...forecast.upper] : []), ...demand.map((each) => each.value)];
  const { low, high, step } = valueScale(point, [...samples, ...others.map((low) => ({ low, high: low }))]);
  const x = (timeS) => Math.max(right - ((nowS + aheadS - timeS) / (spanS + aheadS)) * (right - left), left);
  const y = (value) => bottom - ((value - low) / (high - low)) * (bottom - top);

  const outlines = unbrokenRuns(samples, gaps).map((run) => outline(run, x, y));
  const predicted = forecast ? bandPaths(forecast, x, y) : { band: "", line: "" };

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
      text((left + right) / 2, timesY, "middle", timeLabel(nowS + (aheadS - spanS) / 2)),
    text(right, timesY, "end", timeLabel(nowS + aheadS)),
  ];
  element.replaceChildren(
    svg("rect", { class: "plot", x: left, y: top, width: right - left, height: bottom - top }),
    svg("rect", { class: "ahead", x: x(nowS), y: top, width: right - x(nowS), height: bottom - top }),
    svg("path", { class: "grid", d: gridLines.join("") }),
    ...ticks.map((tick) => text(left - 4, y(tick) + 3.5, "end", fixed(tick, decimals))),
    svg("g", { class: "times" }, timeLabels),
    svg("path", { class: "forecast-band", d: predicted.band }),
    svg("path", { class: "forecast", d: predicted.line }),
    svg("path", { class: "demand", d: steps(demand, nowS, x, y) }),
    svg("path", { class: "curve", d: outlines.join("") }),
    ...badReadings,
    ...gaps.map((gap) => strip("gap", gap.from_s, gap.to_s, top)),
    svg("path", { class: "cursor", d: cursorS == null ? "" : `M${x(cursorS)} ${top}V${bottom}` }),
  );
}
