// Each margin as a band from its best estimate to its bound, on a scale that shows the limit.

import { byId, html, stretch } from "./dom.js";
import { figures, prose, spaced, unitOf, words } from "./format.js";

const FLAGS = { exceeded: ["high", "EXCEEDED"], unknown: ["bad", "UNKNOWN"] };

const LIMIT_AT = 0.85; // of the scale

/** How far a value is from the limit, on its safe side. */
const room = ({ limit, direction }, value) => (direction === "at_most" ? limit - value : value - limit);

function band(margin) {
  const { estimate, bound, limit } = margin;
  // Danger is always to the right. The scale reaches as far as the limit's own size, or else past the estimate.
  const reach = Math.max(Math.abs(limit), bound == null ? 0 : 1.1 * room(margin, estimate)) || 1;
  const place = (value) => LIMIT_AT * (1 - room(margin, value) / reach);
  const part = (name, from, to = from) => stretch(html("i", { class: name }), from, to);
  const marks =
    bound == null ? [] : [part("doubt", place(estimate), place(bound)), part("estimate", place(estimate))];
  return html("div", { class: "band" }, part("beyond", place(limit), 1), marks, part("limit", place(limit)));
}

/** Whole numbers from ten upwards, and two figures below. */
const rounded = (value) => (value >= 10 ? Math.round(value) : figures(value, 2));

function row(plant, margin) {
  const { name, status, estimate, bound, limit, note } = margin;
  const unit = unitOf(margin);
  const [mark, flag] = FLAGS[status] ?? [];
  const withUnit = (number) => `${number} ${unit}`.trim();
  const amount = (value) => withUnit(figures(value, unit ? 4 : 3));
  const spare = bound == null ? "does not apply" : `${withUnit(rounded(room(margin, bound)))} to spare`;
  const detail = bound == null ? prose(plant, note) : `${amount(estimate)}, bound ${amount(bound)}`;
  const virtual = bound == null ? "" : margin.estimated_from.map((input) => prose(plant, input)).join(", ");
  return html(
    "li",
    { class: mark },
    html(
      "p",
      {},
      html("span", {}, words(name)),
      flag ? html("span", { class: "flag" }, flag) : html("b", {}, virtual && "≈", spare),
    ),
    band(margin),
    html(
      "p",
      {},
      html("small", {}, detail),
      html("small", {}, `${spaced(margin.direction)} ${amount(limit)}`),
    ),
    virtual ? html("p", { class: "estimated" }, `From an estimate of ${virtual}, not a reading`) : null,
  );
}

export const marginList = (plant) => (status) => {
  const nothing = html("li", { class: "empty" }, status.cycle ? "Not configured" : "Waiting for the plant");
  const rows = status.margins.map((margin) => row(plant, margin));
  byId("margins").replaceChildren(...(rows.length ? rows : [nothing]));
};
