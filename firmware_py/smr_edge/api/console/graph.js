// The graph as a ladder, with the mildest point at the bottom. Edges rise on the left and fall on the right.

import { send } from "./commands.js";
import { byId, classes, html, redraw, svg } from "./dom.js";
import { edgeInWords, prose, stateInWords, words } from "./format.js";
import { preview } from "./preview.js";

const ROW = { least: matchMedia("(pointer: coarse)").matches ? 42 : 25, most: 44 };
const NODE_WIDTH = 148;
const LONGEST_NAME = 16;

function roleOf(name, plan) {
  if (name !== plan.location) return name === plan.target ? "TARGET" : "";
  if (plan.path.length === 1) return "HERE";
  return plan.edges.length ? "FROM" : "LAST";
}

function node(name, description, frame, plan, onPick) {
  const [here, target] = [name === plan.location, name === plan.target];
  const role = roleOf(name, plan);
  const label = words(name);
  const height = frame.row - 6;
  return svg(
    "g",
    {
      class: classes(
        "node",
        here && role !== "LAST" && "here",
        target && "target",
        plan.path.includes(name) && "planned",
      ),
      transform: `translate(${frame.middle - NODE_WIDTH / 2} ${frame.y.get(name)})`,
      role: "button",
      tabindex: 0,
      "data-node": name,
      onclick: onPick,
      // Not on keyup: the key that closes a dialog is released here, once the focus has come back.
      onkeydown: (event) => {
        if (!["Enter", " "].includes(event.key) || event.repeat) return;
        event.preventDefault();
        onPick();
      },
    },
    svg("title", {}, `Preview ${name}\n${description}`),
    svg("rect", { y: -height / 2, width: NODE_WIDTH, height, rx: 3 }),
    svg("text", { x: 8, y: 4 }, label.length > LONGEST_NAME ? `${label.slice(0, LONGEST_NAME - 1)}…` : label),
    svg("text", { class: "role", x: NODE_WIDTH - 6, y: 3.5 }, role),
  );
}

function edge({ id, from, to }, frame, plan) {
  const [start, end] = [frame.y.get(from), frame.y.get(to)];
  const side = end < start ? -1 : 1;
  const x = frame.middle + (side * NODE_WIDTH) / 2;
  const room = frame.middle - NODE_WIDTH / 2 - 8;
  const reach =
    side *
    (10 + (room - 10) * Math.sqrt(Math.max(Math.abs(end - start) / frame.row - 0.9, 0) / frame.longest));
  const [planned, blocked] = [plan.edges.includes(id), Object.hasOwn(plan.blocked, id)];
  const [y0, y1, far] = [start + 3 * side, end - 3 * side, x + (4 * reach) / 3];
  const underWay = plan.moving && id === plan.edges[0];
  const kind = classes("edge", planned && "planned", underWay && "under-way", blocked && "blocked");
  const element = svg(
    "g",
    { "data-edge": id },
    svg("title", {}, blocked ? `${id}: ${plan.blocked[id]}` : id),
    svg("path", { class: kind, d: `M${x} ${y0}C${far} ${y0} ${far} ${y1} ${x} ${y1}` }),
    planned && svg("path", { class: "head", d: `M${x} ${y1}l${8 * side} -5v10Z` }),
    blocked && svg("path", { class: "cross", d: `M${x + reach - 4} ${(y0 + y1) / 2 - 4}l8 8m0 -8l-8 8` }),
  );
  return { element, layer: planned ? 2 : Number(blocked) };
}

/** A line across the ladder for a level, between the named points on either side of it. */
function levelMark(name, plan, levels, frame) {
  const level = Number(name);
  const points = Object.entries(levels).sort((a, b) => a[1] - b[1]);
  const above = points.findIndex(([, its]) => its > level);
  if (name == null || frame.y.has(name) || above < 1) return null;
  const y = (frame.y.get(points[above - 1][0]) + frame.y.get(points[above][0])) / 2;
  const x = frame.middle + NODE_WIDTH / 2;
  return svg(
    "g",
    { class: "level", "data-level": name },
    svg("path", { d: `M${x - NODE_WIDTH} ${y}H${x + 6}` }),
    svg("text", { x: x + 8, y: y + 3.5 }, plan.path.length === 1 && plan.location === name ? `HERE ${name}` : `→ ${name}`),
  );
}

function ladder({ graph, dispatch }, plan, width, height, onPick) {
  const count = graph.nodes.length;
  const row = Math.min(Math.max(Math.floor((height - 12) / count), ROW.least), ROW.most);
  const y = new Map(graph.nodes.map(({ name }, index) => [name, 6 + row * (count - index - 0.5)]));
  const longest = graph.edges.reduce(
    (most, { from, to }) => Math.max(most, Math.abs(y.get(from) - y.get(to)) / row),
    1,
  );
  const frame = { y, row, longest, middle: width / 2 };
  const edges = graph.edges.map((each) => edge(each, frame, plan)).sort((a, b) => a.layer - b.layer);
  return svg(
    "svg",
    { height: row * count + 12, "aria-label": "Operating points" },
    edges.map((each) => each.element),
    graph.nodes.map(({ name, description }) => node(name, description, frame, plan, () => onPick(name))),
    dispatch && levelMark(plan.target, plan, dispatch.levels, frame),
  );
}

/** One row for each reason, since a margin often blocks many edges at once. */
function blockedRows(plant, { blocked, unblockable }) {
  return [...new Set(Object.values(blocked))].map((reason) => {
    const ids = Object.keys(blocked).filter((id) => blocked[id] === reason);
    const more = ids.length > 1 ? ` and ${ids.length - 1} more` : "";
    const name = html("b", { title: ids.join("\n") }, `✕ ${edgeInWords(ids[0])}${more}`);
    const open = () => send({ action: "unblock", subject: ids[0] });
    const button =
      unblockable.includes(ids[0]) && html("button", { class: "command", onclick: open }, "Unblock");
    return html("li", {}, html("p", {}, name, prose(plant, reason)), button);
  });
}

/** Whether the plan is being followed, and in which mode. */
function planNote({ plan, state, authority }) {
  if (!plan.target) return "choose one to preview";
  if (plan.withheld) return "target not yet allowed";
  if (authority === "advisory") return `${plan.mode}, advised`;
  const stopped = ["hold", "run_back", "shutdown"].includes(state);
  return stopped ? `waits: ${stateInWords(state).toLowerCase()}` : `${plan.mode} mode`;
}

export function graphPanel(plant) {
  const container = byId("graph");
  if (!plant.graph) {
    container.append(
      html("p", { class: "empty" }, "Not configured. The controller only watches and records."),
    );
    return () => {};
  }
  return (status) => {
    const plan = { ...status.plan, moving: status.state === "transition" && !status.advised };
    byId("plan-mode").textContent = planNote(status);
    redraw(byId("blocked"), [plan.blocked, plan.unblockable], () => blockedRows(plant, plan));
    const width = container.clientWidth;
    // Only a page that fits the screen has a height to fill.
    const fitted = matchMedia("(min-width: 1240px)").matches;
    const height = fitted ? container.parentElement.clientHeight - byId("blocked").offsetHeight - 1 : 0;
    const onPick = (name) => preview(plant, name, plan.mode);
    redraw(container, [{ ...plan, cost: 0 }, width, height], () =>
      ladder(plant, plan, width, height, onPick),
    );
  };
}
