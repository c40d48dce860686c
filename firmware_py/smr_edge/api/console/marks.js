// Which readings stand out on the mimic and the tiles.

import { RANK, isShelved } from "./format.js";

/** For each channel that an alarm points at, the highest priority among those alarms. */
function alarmPriorities(plant, status) {
  const lowestFirst = [...status.alarms].sort((a, b) => RANK[b.priority] - RANK[a.priority]);
  const priorities = new Map();
  for (const alarm of lowestFirst.filter((each) => !isShelved(each))) {
    const subject = alarm.name.slice(alarm.name.indexOf(":") + 1);
    const anomaly = status.anomalies.find((each) => each.source === subject);
    priorities.set(anomaly?.channels[0] ?? plant.limits[subject] ?? subject, alarm.priority);
  }
  return priorities;
}

function sideOf(value, { min, max }) {
  if (max != null && value > max) return "above";
  return min != null && value < min ? "below" : null;
}

/** For each channel that is outside a normal band which applies now, "above" or "below". */
function deviations(plant, { channels }) {
  const valueOf = (name) => channels[name]?.value;
  const holds = ([name, band]) => valueOf(name) != null && !sideOf(valueOf(name), band);
  const sides = new Map();
  for (const band of plant.normal.filter(({ when }) => Object.entries(when).every(holds))) {
    const side = valueOf(band.channel) != null && sideOf(valueOf(band.channel), band);
    if (side) sides.set(band.channel, side);
  }
  return sides;
}

const ARROWS = { above: "▲", below: "▼" };

/** Gives a function from a channel's name to its alarm priority and its arrow, where it has them. */
export function marksOf(plant, status) {
  const [priorities, sides] = [alarmPriorities(plant, status), deviations(plant, status)];
  return (name) => ({ priority: priorities.get(name), arrow: ARROWS[sides.get(name)] ?? "" });
}
