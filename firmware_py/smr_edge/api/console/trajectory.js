// One channel's predicted trajectory in a preview, with its band and its limits.

import { bandPaths, valueScale } from "./chart.js";
import { html, svg } from "./dom.js";
import { duration, figures, labelOf, unitOf } from "./format.js";

const [WIDTH, HEIGHT] = [230, 62];
const [LEFT, RIGHT, TOP, BOTTOM] = [36, WIDTH - 2, 5, HEIGHT - 14];

/** `trace` has values, lower, upper, min and max at `timesS`, each null where there is none. */
export function trajectory(point, trace, timesS, arrivalS) {
  const extremes = [trace.lower, trace.upper, trace.min, trace.max].flat().map((low) => ({ low, high: low }));
  const { low, high } = valueScale(point, extremes);
  const x = (timeS) => LEFT + (timeS / timesS.at(-1)) * (RIGHT - LEFT);
  const y = (value) => BOTTOM - ((value - low) / (high - low)) * (BOTTOM - TOP);
  const limit = (values) => bandPaths({ timesS, values, lower: values, upper: values }, x, y).line;
  const { band, line } = bandPaths({ timesS, ...trace }, x, y);
  const label = (atX, atY, words) => svg("text", { x: atX, y: atY, "text-anchor": "end" }, words);
  const gaps = trace.values.includes(null) ? ", in part not forecast" : "";
  return html(
    "div",
    { class: "trajectory", "data-trajectory": point.name },
    html("small", { class: "quiet" }, `${labelOf(point)}, ${unitOf(point)}${gaps}`),
    svg(
      "svg",
      { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": `Predicted ${labelOf(point)}` },
      svg("rect", { class: "plot", x: LEFT, y: TOP, width: RIGHT - LEFT, height: BOTTOM - TOP }),
      svg("path", { class: "forecast-band", d: band }),
      svg("path", { class: "forecast", d: line }),
      svg("path", { class: "limit", d: limit(trace.min) + limit(trace.max) }),
      svg("path", { class: "now", d: arrivalS == null ? "" : `M${x(arrivalS)} ${TOP}V${BOTTOM}` }),
      label(LEFT - 3, TOP + 5, figures(high)),
      label(LEFT - 3, BOTTOM + 1, figures(low)),
      label(RIGHT, HEIGHT - 3, `+${duration(timesS.at(-1))}`),
    ),
  );
}
