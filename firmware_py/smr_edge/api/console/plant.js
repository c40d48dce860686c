// The plant panel: the mimic where there is one, and for any plant its channels, balances and set points.

import { byId, choice, classes, html, stretch } from "./dom.js";
import { NO_VALUE, figures, labelOf, measured, shown, unitOf, words } from "./format.js";
import { marksOf } from "./marks.js";
import { mimic } from "./mimic.js";
import { recallChoice, remember } from "./preferences.js";

function tile(tag, attributes, name) {
  const [reading, unit, gauge] = [
    html("b", { class: "reading" }),
    html("small"),
    html("div", { class: "gauge" }),
  ];
  const label = html("span", { class: "quiet" }, name);
  const element = html(tag, attributes, label, html("span", {}, reading, " ", unit), gauge);
  function update(now, share, mark) {
    [reading.textContent, unit.textContent] = [now.text, now.unit];
    gauge.replaceChildren(share == null ? "" : stretch(html("i"), 0, share));
    element.className = classes("tile", mark);
  }
  return { element, update };
}

function channelTiles(plant, onPick) {
  const tiles = plant.channels.map((point) => {
    const { name, description } = point;
    return tile(
      "button",
      { title: `${name}\n${description}`, "data-channel": name, onclick: () => onPick(name) },
      labelOf(point),
    );
  });
  byId("channels").append(...tiles.map((each) => each.element));
  return (status, marksFor) =>
    plant.channels.forEach((point, index) => {
      const latest = status.channels[point.name];
      const now = shown(point, latest);
      const share = latest?.value == null ? null : (latest.value - point.low) / (point.high - point.low);
      const { priority, arrow } = marksFor(point.name);
      const text = arrow ? `${arrow} ${now.text}` : now.text;
      tiles[index].update({ ...now, text }, share, now.bad ? "bad" : classes(priority, arrow && "unusual"));
    });
}

function showBalances({ residuals, anomalies }) {
  const tiles = residuals.map(({ name, unit, value, score, outside }) => {
    const { element, update } = tile("div", { title: name }, words(name));
    const now =
      value == null
        ? { text: "", unit: outside ? "outside what it learned" : "not judged now" }
        : { text: figures(value, 2), unit: `${unit} · ${Math.round(100 * score)} % of alarm` };
    update(
      now,
      value == null ? null : score,
      anomalies.some((anomaly) => anomaly.source === name) && "medium",
    );
    return element;
  });
  byId("balances").replaceChildren(
    ...(tiles.length ? tiles : [html("p", { class: "empty" }, "None are running")]),
  );
}

/** The set points that the plant follows, and the advice where that differs. A click trends one. */
function setpointButtons(plant, onPick) {
  const items = plant.setpoints.map((point) => {
    const [reading, detail] = [html("b"), html("small")];
    const element = html(
      "button",
      { title: point.description, "data-setpoint": point.name, onclick: () => onPick(point.name) },
      html("span", { class: "quiet" }, labelOf(point)),
      reading,
      detail,
    );
    return { point, element, reading, detail };
  });
  if (items.length)
    byId("setpoints").append(html("span", { class: "tag" }, "Set points"), ...items.map((item) => item.element));
  return (status) => {
    for (const { point, reading, detail } of items) {
      const { plant: followed, demand } = status.setpoints[point.name] ?? {};
      const text = followed == null ? NO_VALUE : measured(point, followed);
      const differs = status.authority === "advisory" && demand != null && measured(point, demand) !== text;
      reading.textContent = text;
      detail.textContent = ` ${unitOf(point)}${differs ? ` advised ${measured(point, demand)}` : ""}`;
    }
  };
}

export function plantPanel(plant, onPick) {
  const drawing = plant.console.mimic;
  const points = new Map(plant.channels.map((point) => [point.name, point]));
  const parts = [channelTiles(plant, onPick), showBalances, setpointButtons(plant, onPick)];
  if (drawing) parts.push(mimic(byId("mimic"), drawing, points, onPick));
  const views = [
    ["mimic", "Mimic"],
    ["channels", "All channels"],
    ["balances", "Balances"],
  ];
  const offered = views.slice(drawing ? 0 : 1);
  const ids = offered.map(([id]) => id);
  choice(byId("views"), offered, recallChoice(plant, "view", ids, ids[0]), (chosen) => {
    remember(plant, "view", chosen);
    views.forEach(([id]) => (byId(id).hidden = id !== chosen));
  });
  return (status) => {
    const marksFor = marksOf(plant, status);
    parts.forEach((update) => update(status, marksFor));
  };
}
