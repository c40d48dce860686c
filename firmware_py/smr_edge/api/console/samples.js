// What a trend is drawn from: the journal's history, continued by the statuses that this page has seen.

import { NO_VALUE, duration, measured, unitOf } from "./format.js";

const JOURNAL_LAG_S = 1.5;
const GAP_WORDS = { stopped: "controller stopped", unrecorded: "not recorded" };

/** A channel's reading in a status, or the set point that the plant follows. */
export function readingIn({ channels, setpoints }, name) {
  return channels[name] ?? (setpoints[name] && { value: setpoints[name].plant, quality: "missing" });
}

/** The stored steps up to the last one with a value. Each is placed at its middle. */
function storedSamples(history, name, nowS, speed) {
  if (!history?.series[name]) return [];
  const { low, high, incomplete } = history.series[name];
  const samples = low.map((value, index) => ({
    timeS: Math.min(history.start_s + (index + 0.5) * history.step_s, nowS),
    low: value,
    high: high[index],
    incomplete: incomplete.includes(index),
  }));
  const count = samples.findLastIndex((sample) => sample.low != null || sample.incomplete) + 1;
  // Empty steps at the end break the line, unless the journal is only lagging.
  const lagging = (samples.length - count - 2) * history.step_s <= JOURNAL_LAG_S * speed;
  return samples.slice(0, lagging ? count : count + 1);
}

/** One point's samples within the view, in order of time. */
export function samplesOf(name, history, statuses, { nowS, spanS, speed }) {
  const stored = storedSamples(history, name, nowS, speed);
  const storedToS = stored.findLast((sample) => sample.low != null)?.timeS ?? -Infinity;
  const live = statuses
    .filter((status) => status.time_s >= storedToS)
    .map((status) => {
      const value = readingIn(status, name)?.value ?? null;
      return { timeS: status.time_s, low: value, high: value, incomplete: false };
    });
  const inView = ({ timeS }) => timeS >= nowS - spanS && timeS <= nowS;
  return [...stored, ...live].filter(inView).sort((a, b) => a.timeS - b.timeS);
}

/** The gap at the cursor, if any. `slackS` is the time that the narrowest drawn gap covers. */
export const gapAt = (gaps, cursorS, slackS) =>
  gaps.find((gap) => gap.from_s <= cursorS && cursorS <= Math.max(gap.to_s, gap.from_s + slackS));

export const gapInWords = (gap) => `${GAP_WORDS[gap.cause]} for ${duration(gap.to_s - gap.from_s)}`;

/** What was recorded at the cursor: one value, or the range of a step in which it changed. */
export function readingAtCursor(point, samples, { cursorS, stepS, spanS }) {
  const away = (sample) => Math.abs(sample.timeS - cursorS);
  const nearest = samples.reduce((best, each) => (away(each) < away(best) ? each : best), { timeS: Infinity });
  if (nearest.low == null || away(nearest) > Math.max(stepS, spanS / 100)) return { text: NO_VALUE, unit: "" };
  const [low, high] = [measured(point, nearest.low), measured(point, nearest.high)];
  const unit = unitOf(point) + (nearest.incomplete ? ", some missing" : "");
  return { text: low === high ? low : `${low} to ${high}`, unit };
}
