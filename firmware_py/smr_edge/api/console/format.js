// How names, numbers and qualities read.

export const RANK = { high: 1, medium: 2, low: 3 };
export const NO_VALUE = "– – –";

const UNITS = { degC: "°C", degF: "°F", 1: "" };

export const unitOf = (point) => (Object.hasOwn(UNITS, point.unit) ? UNITS[point.unit] : point.unit);
export const spaced = (name) => name.replaceAll("_", " ");
export const words = (name) => name.charAt(0).toUpperCase() + spaced(name.slice(1));
export const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1);

/** An edge's id, such as "low>high:fast", as "low → high (fast)". */
export const edgeInWords = (id) => spaced(id.replace(/:(.+)$/, " ($1)").replace(">", " → "));

/** The controller's own sentence, with the plant's edges, operating points and channels in words. */
export function prose(plant, text) {
  const { nodes = [], edges = [] } = plant.graph ?? {};
  return text.replace(/\w+>\w+(:\w+)?|\w+_\w+/g, (name) => {
    if (edges.some(({ id }) => id === name)) return edgeInWords(name);
    if (nodes.some((node) => node.name === name)) return spaced(name);
    const point = pointNamed(plant, name);
    return point ? withoutUnit(point) : name;
  });
}

export const pointNamed = ({ channels, setpoints }, name) =>
  [...channels, ...setpoints].find((point) => point.name === name);

export const stateInWords = (state) => (state === "run_back" ? "Run-back" : words(state));

/** An alarm's name, "kind:subject", in words. */
export function alarmTitle(plant, name) {
  const [kind, subject] = name.split(/:(.*)/s);
  if (!subject || subject === "plant" || subject === "peer") return words(kind);
  const point = pointNamed(plant, subject);
  return `${words(kind)}: ${point ? labelOf(point) : spaced(prose(plant, subject))}`;
}

export const isShelved = (alarm) => alarm.shelved_until_s != null;
export const isBypassed = (alarm) => alarm.bypassed_until_s != null;
export const needsAttention = (alarm) => !alarm.acknowledged && !isShelved(alarm);

/** A point's name without the unit that it ends in. */
function withoutUnit({ name, unit }) {
  const ending = unit
    .toLowerCase()
    .replace("%", "pct")
    .replace(/^deg|^log10 /, "")
    .replace(/\W+/g, "_");
  return spaced(name.toLowerCase().endsWith(`_${ending}`) ? name.slice(0, -ending.length - 1) : name);
}

export const labelOf = (point) => words(withoutUnit(point));

export function fixed(value, decimals) {
  const text = value.toFixed(Math.min(Math.max(decimals, 0), 12));
  return (Number(text) === 0 ? text.replace("-", "") : text).replace("-", "−");
}

export const figures = (value, count = 4) =>
  value === 0 ? "0" : fixed(value, count - 1 - Math.floor(Math.log10(Math.abs(value))));

/** As many decimals as the instrument resolves. */
export function measured(point, value) {
  if (point.discrete) return fixed(value, 0);
  const resolution = point.noise ? 2 * point.noise : (point.high - point.low) / 1000;
  return fixed(value, Math.ceil(-Math.log10(resolution) - 0.01));
}

export function duration(seconds) {
  const whole = Math.max(Math.round(seconds), 0);
  if (whole < 100) return `${whole} s`;
  const minutes = Math.round(whole / 60);
  if (minutes < 60) return `${minutes} min`;
  if (minutes >= 2880) return `${Math.round(minutes / 1440)} d`;
  return `${Math.floor(minutes / 60)} h${minutes % 60 ? ` ${minutes % 60} min` : ""}`;
}

/** A reading as text and unit. One that is not good never shows as a plain number. */
export function shown(point, reading, states = {}) {
  if (!reading) return { text: NO_VALUE, unit: "", bad: false };
  if (reading.value != null && reading.set_aside)
    return { text: `${measured(point, reading.value)} set aside`, unit: "", bad: true };
  if (reading.value != null) {
    const text = (point.discrete && states[reading.value]) || measured(point, reading.value);
    return { text, unit: unitOf(point), bad: false };
  }
  const estimate = reading.estimate == null ? "?" : `≈${measured(point, reading.estimate)}`;
  return { text: `${estimate} ${spaced(reading.quality)}`, unit: "", bad: true };
}
