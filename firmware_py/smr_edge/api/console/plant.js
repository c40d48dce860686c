// The plant panel: the mimic where there is one, and for any plant its channels, balances and set points.

import { byId, choice, classes, html, stretch } from "./dom.js";
import { NO_VALUE, alarmedChannels, figures, labelOf, measured, shown, unitOf, words } from "./format.js";
import { mimic } from "./mimic.js";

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
  return (status, alarmed) =>
    plant.channels.forEach((point, index) => {
      const latest = status.channels[point.name];
      const now = shown(point, latest);
      const share = latest?.value == null ? null : (latest.value - point.low) / (point.high - point.low);
      tiles[index].update(now, share, now.bad ? "bad" : alarmed.get(point.name));
    });
}

function showBalances({ residuals, anomalies }) {
  const tiles = residuals.map(({ name, unit, value, score }) => {
    const { element, update } = tile("div", { title: name }, words(name));
    const now =
      value == null
        ? { text: "", unit: "not judged now" }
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

function showSetpoints(plant, status) {
  const items = plant.setpoints.map((point) => {
    const { plant: followed, demand } = status.setpoints[point.name] ?? {};
    const text = followed == null ? NO_VALUE : measured(point, followed);
    const advice = status.authority === "advisory" && demand != null && measured(point, demand) !== text;
    return html(
      "p",
      { title: point.description },
      html("span", { class: "quiet" }, labelOf(point)),
      html("b", {}, text),
      html("small", {}, ` ${unitOf(point)}`, advice && ` advised ${measured(point, demand)}`),
    );
  });
  byId("setpoints").replaceChildren(
    ...(items.length ? [html("span", { class: "tag" }, "Set points"), ...items] : []),
  );
}

export function plantPanel(plant, onPick) {
  const drawing = plant.console.mimic;
  const points = new Map(plant.channels.map((point) => [point.name, point]));
  const parts = [channelTiles(plant, onPick), showBalances];
  if (drawing) parts.push(mimic(byId("mimic"), drawing, points, onPick));
  const views = [
    ["mimic", "Mimic"],
    ["channels", "All channels"],
    ["balances", "Balances"],
  ];
  const offered = views.slice(drawing ? 0 : 1);
  choice(byId("views"), offered, offered[0][0], (chosen) =>
    views.forEach(([id]) => (byId(id).hidden = id !== chosen)),
  );
  return (status) => {
    const alarmed = alarmedChannels(plant, status);
    parts.forEach((update) => update(status, alarmed));
    showSetpoints(plant, status);
  };
}
