// Building elements. Text always goes in as text, so no name or message can become markup.

export const byId = (id) => document.getElementById(id);

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...present(children));
  return element;
}

const present = (children) => children.flat().filter((child) => child != null && child !== false);

export const html = (tag, attributes = {}, ...children) =>
  filled(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export const classes = (...names) => names.filter(Boolean).join(" ");

const drawnFor = new WeakMap();

/** Rebuild only when `key` changes, so that a button does not vanish under a finger. */
export function redraw(element, key, build) {
  const signature = JSON.stringify(key);
  if (drawnFor.get(element) === signature) return;
  element.replaceChildren(...present([build()]));
  drawnFor.set(element, signature);
}

/** A row of buttons of which one is pressed. `options` holds pairs of value and label. */
export function choice(element, options, first, chosen) {
  const buttons = options.map(([value, label]) => html("button", { onclick: () => press(value) }, label));
  function press(value) {
    buttons.forEach((button, index) => button.setAttribute("aria-pressed", options[index][0] === value));
    chosen(value);
  }
  element.replaceChildren(...buttons);
  press(first);
}

/** A bar from one share of its parent's width to another. */
export function stretch(element, from, to) {
  const percent = (share) => 100 * Math.min(Math.max(share, 0), 1);
  element.style.left = `${percent(Math.min(from, to))}%`;
  if (from !== to) element.style.width = `${Math.abs(percent(to) - percent(from))}%`;
  return element;
}
