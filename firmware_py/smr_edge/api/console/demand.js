// The output that was asked for, over time: from the journal's events, and then from each status.

import { call } from "./api.js";

/** What an event says about the asked output: a number, null if it is no longer known, or undefined. */
function askedIn({ kind, subject }, unit) {
  const [action, ...rest] = subject.split(" ");
  if (kind === "request") return action === "target" ? null : undefined;
  return rest.join(" ") === unit && Number.isFinite(Number(action)) ? Number(action) : null;
}

/** `changes()` gives { timeS, value } in order of time. A value of null ends the line. */
export function demandRecord(plant) {
  let earlier = [];
  const seen = [];

  async function fetchEarlier() {
    const { events } = await call("events?kinds=dispatch,request&limit=1000");
    earlier = events
      .map((event) => ({ timeS: event.time_s, value: askedIn(event, plant.dispatch.output_unit) }))
      .filter(({ value }) => value !== undefined);
  }

  function update(status, longestSpanS) {
    const value = status.dispatch?.output ?? null;
    if (value !== seen.at(-1)?.value) seen.push({ timeS: status.time_s, value });
    while (seen[1]?.timeS < status.time_s - longestSpanS) earlier = [seen.shift()];
  }

  if (plant.dispatch?.output) fetchEarlier().catch(() => {}); // the line then begins when the page was opened
  const changes = () => [...earlier.filter(({ timeS }) => !(timeS >= seen[0]?.timeS)), ...seen];
  return { update, changes };
}
