// The trend panel: which points and span are shown, fetching their history, and the shared cursor.

import { call, every } from "./api.js";
import { INSET, LEAST_GAP_PX, drawChart } from "./chart.js";
import { clockAt, dayOf, fullTime, hourAndMinute, timeOfDay, zoneOf } from "./clock.js";
import { demandRecord } from "./demand.js";
import { byId, choice, html, svg } from "./dom.js";
import { NO_VALUE, duration, labelOf, shown } from "./format.js";
import { recall, recallChoice, remember } from "./preferences.js";
import { gapAt, gapInWords, readingAtCursor, readingIn, samplesOf } from "./samples.js";

const FETCH_MS = 4000;
const FORECAST_MS = 2000;
const MOST_STATUSES = 600;
const MOST_AHEAD = 0.5; // of the span
const LEAST_AHEAD = 0.02; // a forecast that is shorter beside the span is not drawn

function firstTrends(plant, points) {
  const kept = recall(plant, "trends")?.filter((name) => points.has(name));
  const analogue = plant.channels.filter((point) => !point.discrete).map((point) => point.name);
  return kept ?? (plant.console.trends.length ? plant.console.trends : analogue.slice(0, 4));
}

function offerPoints(plant, add) {
  const option = (point) => html("option", { value: point.name }, labelOf(point));
  const group = (label, points) => html("optgroup", { label }, points.map(option));
  const picker = byId("add-trend");
  picker.append(html("option", { value: "" }, "Add a trend"), group("Channels", plant.channels));
  if (plant.setpoints.length) picker.append(group("Set points", plant.setpoints));
  picker.onchange = () => {
    add(picker.value);
    picker.value = "";
  };
}

/** How to label a time axis from one clock time to another. */
function axisFormat(fromUnixS, toUnixS) {
  if (dayOf(fromUnixS) !== dayOf(toUnixS)) return (unixS) => `${dayOf(unixS)} ${hourAndMinute(unixS)}`;
  return toUnixS - fromUnixS < 1800 ? timeOfDay : hourAndMinute;
}

export function trendPanel(plant) {
  const points = new Map([...plant.channels, ...plant.setpoints].map((point) => [point.name, point]));
  const statuses = [];
  let names = [];
  let charts = [];
  let spanS = 0;
  let history = null;
  let historyFailed = false;
  let forecast = null;
  const demand = demandRecord(plant);
  let cursor = null; // { share, pixelShare }: how far back it is, and one pixel, as shares of the span

  function aheadS() {
    const longestS = forecast?.ahead_s.at(-1) ?? 0;
    return longestS < LEAST_AHEAD * spanS ? 0 : Math.min(longestS, MOST_AHEAD * spanS);
  }

  /** The part of a point's forecast that lies ahead, within the view. */
  function forecastOf(name, view) {
    const series = forecast?.series[name];
    if (!series) return null;
    const timesS = forecast.ahead_s.map((each) => forecast.time_s + each);
    const inView = (_, at) => timesS[at] >= view.nowS && timesS[at] <= view.nowS + view.aheadS;
    const parts = Object.entries({ timesS, ...series }).map(([key, values]) => [key, values.filter(inView)]);
    return Object.fromEntries(parts);
  }

  function demandOf(name, { nowS }) {
    if (name !== plant.dispatch?.output) return [];
    return demand.changes().filter((_, at, all) => !(all[at + 1]?.timeS < nowS - spanS));
  }

  function viewOf(status) {
    const nowS = status.time_s;
    const clocks = [...(history?.clock ?? []).filter(([timeS]) => timeS < nowS), [nowS, status.unix_s]];
    const clock = (timeS) => clockAt(timeS, clocks, plant.speed);
    const format = axisFormat(clock(nowS - spanS), status.unix_s);
    return {
      nowS,
      spanS,
      aheadS: aheadS(),
      clock,
      speed: plant.speed,
      stepS: history?.step_s ?? 0,
      gaps: (history?.gaps ?? []).filter((gap) => gap.to_s > nowS - spanS),
      cursorS: cursor && nowS - cursor.share * spanS,
      timeLabel: (timeS) => format(clock(timeS)),
    };
  }

  function note(view, gap) {
    if (cursor) return `at ${fullTime(view.clock(view.cursorS))}${gap ? `: ${gapInWords(gap)}` : ""}`;
    if (historyFailed) return "history is unavailable";
    const zones = new Set([view.nowS - spanS, view.nowS].map((timeS) => zoneOf(view.clock(timeS))));
    const gaps = view.gaps.length && ` · ${view.gaps.length} ${view.gaps.length > 1 ? "gaps" : "gap"} shaded`;
    const ahead = view.aheadS ? " · dotted: forecast" : "";
    const asked = names.some((name) => demandOf(name, view).some(({ value }) => value != null));
    return `times in ${[...zones].join(", then ")}${gaps || ""}${ahead}${asked ? " · dashed: demand" : ""}`;
  }

  function draw() {
    const status = statuses.at(-1);
    if (!status) return;
    const view = viewOf(status);
    const gap = cursor && gapAt(view.gaps, view.cursorS, LEAST_GAP_PX * cursor.pixelShare * spanS);
    byId("trend-note").textContent = note(view, gap);
    for (const { point, element, plot, reading, unit } of charts) {
      const samples = samplesOf(point.name, history, statuses, view);
      let now = shown(point, readingIn(status, point.name));
      if (cursor) now = gap ? { text: NO_VALUE, unit: "" } : readingAtCursor(point, samples, view);
      [reading.textContent, unit.textContent] = [now.text, now.unit];
      element.classList.toggle("bad", Boolean(now.bad));
      drawChart(plot, point, samples, view, forecastOf(point.name, view), demandOf(point.name, view));
    }
  }

  function moveCursor(event) {
    const { right, width } = event.currentTarget.getBoundingClientRect();
    const pixelShare = (1 + aheadS() / spanS) / (width - INSET.left - INSET.right);
    const share = (right - INSET.right - event.clientX) * pixelShare - aheadS() / spanS;
    cursor = event.type === "pointermove" && share >= 0 && share <= 1 ? { share, pixelShare } : null;
    draw();
  }

  function chart(name) {
    const point = points.get(name);
    const [reading, unit] = [html("b", { class: "reading" }), html("small")];
    const plot = svg("svg", {
      onpointermove: moveCursor,
      onpointerleave: moveCursor,
      "aria-label": `Trend of ${name}`,
    });
    const drop = () => choose(names.filter((other) => other !== name));
    const remove = html("button", { "aria-label": `Remove ${name}`, onclick: drop }, "×");
    const element = html(
      "div",
      { class: "trend", "data-trend": name },
      html("p", {}, html("span", { class: "quiet name" }, labelOf(point)), remove),
      html("p", { class: "now" }, reading, unit),
      plot,
    );
    return { point, element, plot, reading, unit };
  }

  async function fetchHistory() {
    if (!names.length) return;
    const asked = () => `${new URLSearchParams({ channels: names.join(","), span_s: spanS })}`;
    const query = asked();
    const answer = await call(`history?${query}`);
    if (query === asked()) [history, historyFailed] = [answer, false];
    draw();
  }

  async function fetchForecast() {
    if (!names.length || !statuses.at(-1)?.stages.forecast) return;
    forecast = await call(`forecast?${new URLSearchParams({ channels: names.join(",") })}`);
    draw();
  }

  const failed = () => (historyFailed = true);

  function show(chosen) {
    [names, charts] = [chosen, chosen.map(chart)];
    byId("trends").replaceChildren(...charts.map((each) => each.element));
  }

  function choose(chosen) {
    remember(plant, "trends", chosen);
    show(chosen);
    fetchHistory().catch(failed);
  }

  function chooseSpan(chosenS) {
    remember(plant, "span", chosenS);
    [spanS, history] = [chosenS, null];
    fetchHistory().catch(failed);
  }

  function add(name) {
    if (!names.includes(name)) choose([...names, name].slice(-plant.most_trends));
  }

  function update(status) {
    if (status.time_s != null) {
      statuses.push(status);
      demand.update(status, plant.spans_s.at(-1));
    }
    if (statuses.length > MOST_STATUSES) statuses.shift();
    draw();
  }

  offerPoints(plant, add);
  const spans = plant.spans_s.map((seconds) => [seconds, duration(seconds)]);
  choice(byId("spans"), spans, recallChoice(plant, "span", plant.spans_s, plant.spans_s[1]), chooseSpan);
  show(firstTrends(plant, points));
  every(FETCH_MS, fetchHistory, failed);
  every(FORECAST_MS, fetchForecast, () => (forecast = null));
  return { update, add };
}
