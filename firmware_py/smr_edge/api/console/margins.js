// Each margin as a band from its best estimate to its bound, on a scale that shows the limit.

import { byId, html, stretch } from "./dom.js";
import { figures, words } from "./format.js";

const FLAGS = { exceeded: ["high", "EXCEEDED"], unknown: ["bad", "UNKNOWN"] };

function band({ estimate, bound, limit, unit }) {
  // A ratio must stay above its limit. It is drawn inverted, so that danger is always to the right.
  const place = (value) => (unit ? value / limit : limit / value) * 0.85;
  const part = (name, from, to = from) => stretch(html("i", { class: name }), from, to);
  const marks =
    bound == null ? [] : [part("doubt", place(estimate), place(bound)), part("estimate", place(estimate))];
  return html("div", { class: "band" }, part("beyond", place(limit), 1), marks, part("limit", place(limit)));
}

function row(margin) {
  const { name, unit, status, estimate, bound, limit, note } = margin;
  const [mark, flag] = FLAGS[status] ?? [];
  const amount = (value) => `${figures(value, unit ? 4 : 3)} ${unit}`.trim();
  const spare =
    bound == null
      ? "does not apply"
      : `${unit ? Math.round(limit - bound) : figures(bound - limit, 2)} ${unit} to spare`;
  const detail = bound == null ? note : `${amount(estimate)}, bound ${amount(bound)}`;
  return html(
    "li",
    { class: mark },
    html(
      "p",
      {},
      html("span", {}, words(name)),
      flag ? html("span", { class: "flag" }, flag) : html("b", {}, spare),
    ),
    band(margin),
    html(
      "p",
      {},
      html("small", {}, detail),
      html("small", {}, `${unit ? "at most" : "at least"} ${amount(limit)}`),
    ),
  );
}

export const marginList = () => (status) => {
  const nothing = html("li", { class: "empty" }, status.cycle ? "Not configured" : "Waiting for the plant");
  byId("margins").replaceChildren(...(status.margins.length ? status.margins.map(row) : [nothing]));
};
