// Trends: the journal's history, continued by the readings that this page has seen since.

import { call, every } from "./api.js";
import { INSET, drawChart } from "./chart.js";
import { byId, choice, html, svg } from "./dom.js";
import { NO_VALUE, duration, labelOf, measured, shown, unitOf } from "./format.js";

const FETCH_MS = 4000;
const JOURNAL_LAG_S = 1.5;
const MOST_SEEN = 600;

function remembered(plant, points) {
  const kept = JSON.parse(localStorage.getItem(`trends ${plant.name}`))?.filter((name) => points.has(name));
  const analogue = plant.channels.filter((point) => !point.discrete).map((point) => point.name);
  return kept ?? (plant.console.trends.length ? plant.console.trends : analogue.slice(0, 4));
}

export function trendPanel(plant) {
  const points = new Map([...plant.channels, ...plant.setpoints].map((point) => [point.name, point]));
  const seen = [];
  let [names, charts, spanS, history, status, cursorAgoS] = [[], [], 0, null, null, null];

  function readingIn({ channels, setpoints }, name) {
    return channels[name] ?? (setpoints[name] && { value: setpoints[name].plant, quality: "missing" });
  }

  function samplesOf(name) {
    const { low = [], high = [] } = history?.series[name] ?? {};
    const count = low.findLastIndex((value) => value != null) + 1;
    const stored = low.map((value, index) => [history.start_s + index * history.step_s, value, high[index]]);
    // A stretch without readings stays a gap, unless it is only the journal lagging.
    const lagging = (low.length - count - 2) * history?.step_s <= JOURNAL_LAG_S * plant.speed;
    const samples = stored.slice(0, lagging ? count : count + 1);
    for (const later of seen.filter((each) => each.time_s > (stored[count - 1]?.[0] ?? -Infinity))) {
      const value = readingIn(later, name)?.value ?? null;
      samples.push([later.time_s, value, value]);
    }
    const shownS = ([timeS]) => timeS >= status.time_s - spanS && timeS <= status.time_s;
    return samples.filter(shownS).sort((a, b) => a[0] - b[0]);
  }

  function underCursor(point, samples, cursorS) {
    const away = (sample) => Math.abs(sample[0] - cursorS);
    const nearest = samples.reduce((best, sample) => (away(sample) < away(best) ? sample : best), [Infinity]);
    const near = nearest[1] != null && away(nearest) <= Math.max(history?.step_s ?? 0, spanS / 100);
    const text = near ? measured(point, (nearest[1] + nearest[2]) / 2) : NO_VALUE;
    return { text, unit: `${unitOf(point)} at −${duration(cursorAgoS)}` };
  }

  function draw() {
    if (status?.time_s == null) return;
    const cursorS = cursorAgoS == null ? null : status.time_s - cursorAgoS;
    for (const { point, element, plot, reading, unit } of charts) {
      const samples = samplesOf(point.name);
      const now =
        cursorS == null ? shown(point, readingIn(status, point.name)) : underCursor(point, samples, cursorS);
      [reading.textContent, unit.textContent] = [now.text, now.unit];
      element.classList.toggle("bad", Boolean(now.bad));
      drawChart(plot, point, samples, status.time_s, spanS, cursorS);
    }
  }

  function moveCursor(event) {
    const { left, width } = event.currentTarget.getBoundingClientRect();
    const share = (left + width - INSET.right - event.clientX) / (width - INSET.left - INSET.right);
    cursorAgoS = event.type === "pointermove" && share >= 0 && share <= 1 ? share * spanS : null;
    draw();
  }

  function chart(name) {
    const [reading, unit] = [html("b", { class: "reading" }), html("small")];
    const plot = svg("svg", {
      onpointermove: moveCursor,
      onpointerleave: moveCursor,
      "aria-label": `Trend of ${name}`,
    });
    const drop = () => choose(names.filter((other) => other !== name));
    const remove = html("button", { "aria-label": `Remove ${name}`, onclick: drop }, "×");
    const heading = html(
      "p",
      {},
      html("span", { class: "quiet" }, labelOf(points.get(name))),
      reading,
      unit,
      remove,
    );
    const element = html("div", { class: "trend", "data-trend": name }, heading, plot);
    return { point: points.get(name), element, plot, reading, unit };
  }

  async function fetchHistory() {
    if (!names.length) return;
    const asked = spanS;
    const answer = await call(`history?${new URLSearchParams({ channels: names.join(","), span_s: asked })}`);
    if (asked === spanS) history = answer;
    byId("trend-note").textContent = "";
    draw();
  }

  const failed = () => (byId("trend-note").textContent = "history is unavailable");

  function show(chosen) {
    [names, charts] = [chosen, chosen.map(chart)];
    byId("trends").replaceChildren(...charts.map((each) => each.element));
  }

  function choose(chosen) {
    localStorage.setItem(`trends ${plant.name}`, JSON.stringify(chosen));
    show(chosen);
    fetchHistory().catch(failed);
  }

  const add = (name) => names.includes(name) || choose([...names, name].slice(-plant.most_trends));

  const picker = byId("add-trend");
  const options = [...points.values()].map((point) => html("option", { value: point.name }, labelOf(point)));
  picker.append(html("option", { value: "" }, "Add a trend"), ...options);
  picker.onchange = () => {
    add(picker.value);
    picker.value = "";
  };
  choice(
    byId("spans"),
    plant.spans_s.map((seconds) => [seconds, duration(seconds)]),
    plant.spans_s[1],
    (chosen) => {
      [spanS, history] = [chosen, null];
      fetchHistory().catch(failed);
    },
  );
  show(remembered(plant, points));
  every(FETCH_MS, fetchHistory, failed);

  function update(latest) {
    status = latest;
    if (latest.time_s != null && latest !== seen.at(-1)) seen.push(latest);
    if (seen.length > MOST_SEEN) seen.shift();
    draw();
  }
  return { update, add };
}
