// Clock times. They are the box's clock, shown in the browser's time zone, which is always named.

const dateOf = (unixS) => new Date(1000 * unixS);
const formatter = (options) => {
  const format = new Intl.DateTimeFormat([], { hourCycle: "h23", ...options });
  return (unixS) => format.format(dateOf(unixS));
};

export const timeOfDay = formatter({ hour: "2-digit", minute: "2-digit", second: "2-digit" });
export const hourAndMinute = formatter({ hour: "2-digit", minute: "2-digit" });
export const dayOf = formatter({ month: "short", day: "numeric" });

/** The zone's offset at that time, such as "UTC" or "UTC+5:30". Abbreviations are ambiguous. */
export function zoneOf(unixS) {
  const eastMin = -dateOf(unixS).getTimezoneOffset();
  if (eastMin === 0) return "UTC";
  const [hours, minutes] = [Math.floor(Math.abs(eastMin) / 60), Math.abs(eastMin) % 60];
  return `UTC${eastMin > 0 ? "+" : "−"}${hours}${minutes ? `:${String(minutes).padStart(2, "0")}` : ""}`;
}

export const isToday = (unixS) => dateOf(unixS).toDateString() === new Date().toDateString();

/** The time with its zone, and with its day unless that is today. */
export const fullTime = (unixS) =>
  `${isToday(unixS) ? "" : `${dayOf(unixS)} `}${timeOfDay(unixS)} ${zoneOf(unixS)}`;

/** The box's clock at a controller's time. `known` holds pairs of the two, in order, at least one. */
export function clockAt(timeS, known, speed) {
  const next = known.findIndex(([knownS]) => knownS > timeS);
  if (next <= 0) {
    const [knownS, unixS] = known.at(next);
    return unixS + (timeS - knownS) / speed;
  }
  const [[fromS, fromUnixS], [toS, toUnixS]] = [known[next - 1], known[next]];
  return fromUnixS + ((timeS - fromS) / (toS - fromS)) * (toUnixS - fromUnixS);
}
