// Each margin as a band from its best estimate to its bound, on a scale that shows the limit.

import { byId, html, stretch } from "./dom.js";
import { figures, prose, words } from "./format.js";

const FLAGS = { exceeded: ["high", "EXCEEDED"], unknown: ["bad", "UNKNOWN"] };

function band({ estimate, bound, limit, unit }) {
  // A ratio must stay above its limit. It is drawn inverted, so that danger is always to the right.
  const place = (value) => (unit ? value / limit : limit / value) * 0.85;
  const part = (name, from, to = from) => stretch(html("i", { class: name }), from, to);
  const marks =
    bound == null ? [] : [part("doubt", place(estimate), place(bound)), part("estimate", place(estimate))];
  return html("div", { class: "band" }, part("beyond", place(limit), 1), marks, part("limit", place(limit)));
}

function row(plant, margin) {
  const { name, unit, status, estimate, bound, limit, note } = margin;
  const [mark, flag] = FLAGS[status] ?? [];
  const amount = (value) => `${figures(value, unit ? 4 : 3)} ${unit}`.trim();
  const spare =
    bound == null
      ? "does not apply"
      : `${unit ? Math.round(limit - bound) : figures(bound - limit, 2)} ${unit} to spare`;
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
      html("small", {}, `${unit ? "at most" : "at least"} ${amount(limit)}`),
    ),
    virtual ? html("p", { class: "estimated" }, `From an estimate of ${virtual}, not a reading`) : null,
  );
}

export const marginList = (plant) => (status) => {
  const nothing = html("li", { class: "empty" }, status.cycle ? "Not configured" : "Waiting for the plant");
  const rows = status.margins.map((margin) => row(plant, margin));
  byId("margins").replaceChildren(...(rows.length ? rows : [nothing]));
};
