// The plant's drawing, from the console file.

import { classes, svg } from "./dom.js";
import { shown } from "./format.js";

const BOX = { width: 100, height: 34 };
const SYMBOLS = {
  valve: "M-11 -7V7L11 -7V7Z",
  pump: "M0 -11A11 11 0 1 0 11 0A11 11 0 0 0 0 -11ZM0 -11H-15V-3H-10.6",
  breaker: "M-7 -7H7V7H-7Z",
};

const at = ([x, y], upright = false) => `translate(${x} ${y})${upright ? " rotate(90)" : ""}`;

function value(item, point, onPick) {
  const [reading, unit] = [svg("tspan", { class: "reading" }), svg("tspan", { class: "quiet", dx: 3 })];
  const arrow = svg("text", { class: "arrow", x: BOX.width - 3, y: 13, "text-anchor": "end" });
  const element = svg(
    "g",
    { transform: at(item.at), "data-channel": point.name, onclick: () => onPick(point.name) },
    svg("title", {}, `${point.name}\n${point.description}`),
    svg("rect", { ...BOX, rx: 2 }),
    svg("text", { class: "quiet", x: 6, y: 13 }, item.label || point.name),
    svg("text", { x: 6, y: 29 }, reading, unit),
    arrow,
  );
  function update(latest, marks) {
    const now = shown(point, latest, item.states);
    [reading.textContent, unit.textContent] = [now.text, now.unit && (item.unit ?? now.unit)];
    arrow.textContent = marks.arrow;
    element.setAttribute("class", classes("value", now.bad ? "bad" : marks.priority, marks.arrow && "unusual"));
  }
  return { element, update };
}

function symbol(item) {
  const element = svg("g", { transform: at(item.at, item.upright) }, svg("path", { d: SYMBOLS[item.kind] }));
  function update(latest) {
    const position = latest?.value == null ? "bad" : latest.value > item.on_above && "on";
    element.setAttribute("class", classes("symbol", position));
  }
  return { element, update };
}

function level(item, point) {
  const [width, height] = item.size;
  const liquid = svg("rect", { class: "filled", width });
  const element = svg(
    "g",
    { transform: at(item.at) },
    svg("rect", { class: "glass", width, height }),
    liquid,
  );
  function update(latest) {
    const share = ((latest?.value ?? point.low) - point.low) / (point.high - point.low);
    const filled = height * Math.min(Math.max(share, 0), 1);
    liquid.setAttribute("y", height - filled);
    liquid.setAttribute("height", filled);
    element.setAttribute("class", classes("level", latest?.value == null && "bad"));
  }
  return { element, update };
}

export function mimic(container, drawing, points, onPick) {
  const make = (builder) => (item) => ({
    channel: item.channel,
    ...builder(item, points.get(item.channel), onPick),
  });
  const live = [
    ...drawing.levels.map(make(level)),
    ...drawing.symbols.map(make(symbol)),
    ...drawing.values.map(make(value)),
  ];
  const arrow = { id: "arrow", viewBox: "0 0 10 10", refX: 8, refY: 5, orient: "auto" };
  const size = { markerUnits: "userSpaceOnUse", markerWidth: 11, markerHeight: 11 };
  container.append(
    svg(
      "svg",
      { viewBox: `0 0 ${drawing.size.join(" ")}`, "aria-label": "Plant mimic" },
      svg("marker", { ...arrow, ...size }, svg("path", { d: "M0 0L10 5L0 10Z" })),
      drawing.shapes.map((shape) =>
        svg("path", { class: shape.style, d: shape.path, "marker-end": shape.arrow && "url(#arrow)" }),
      ),
      drawing.labels.map((label) =>
        svg("text", { class: "caption", x: label.at[0], y: label.at[1] + 4 }, label.text),
      ),
      live.map((part) => part.element),
    ),
  );
  return (status, marksFor) =>
    live.forEach((part) => part.update(status.channels[part.channel], marksFor(part.channel)));
}
