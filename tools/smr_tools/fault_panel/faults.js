// The demo's fault panel. It is served beside the console's own modules.

import { call } from "./api.js";
import { dialog, enableCommands, explained, notify } from "./commands.js";
import { byId, html, redraw } from "./dom.js";
import { duration, labelOf, spaced, unitOf, words } from "./format.js";

const REFRESH_MS = 1000;

const option = (value, label = words(value)) => html("option", { value }, label);

/** What a fault of this kind needs, and a severity that shows without being absurd. */
function needs(kind, channel) {
  const share = (part) => Number((part * (channel.high - channel.low)).toPrecision(2));
  if (kind === "sensor_drift") return { unit: `${unitOf(channel)} an hour`, first: share(0.1) };
  if (kind === "sensor_noisy") return { unit: unitOf(channel), first: share(0.01) };
  if (kind === "sensor_bias" || kind === "sensor_spike") return { unit: unitOf(channel), first: share(0.05) };
  return kind === "link_delay"
    ? { unit: "seconds", first: 0.5 }
    : { unit: "0 to 1", first: kind === "link_loss" ? 0.3 : 1 };
}

function fields(plant, { groups, actuators }) {
  const kinds = Object.entries(groups).map(([label, names]) =>
    html(
      "optgroup",
      { label },
      names.map((name) => option(name)),
    ),
  );
  const kind = html("select", { name: "kind", onchange: offerTargets }, kinds);
  const target = html("select", { name: "target", onchange: offerSeverity });
  const severity = html("input", { name: "severity", type: "number", step: "any", required: true });
  const [where, strength] = [html("label", {}, "Where", target), html("span")];
  function offerTargets() {
    const channels = groups.Sensor.includes(kind.value)
      ? plant.channels.map((point) => option(point.name, labelOf(point)))
      : [];
    target.replaceChildren(
      ...(groups.Actuator.includes(kind.value) ? actuators.map((name) => option(name)) : channels),
    );
    where.hidden = !target.options.length;
    offerSeverity();
  }
  function offerSeverity() {
    const { unit, first } = needs(
      kind.value,
      plant.channels.find((point) => point.name === target.value),
    );
    [strength.textContent, severity.value] = [`Severity (${unit})`, first];
  }
  offerTargets();
  const lasting = html("input", { name: "duration_s", type: "number", min: 1, placeholder: "until cleared" });
  return [
    html("label", {}, "Fault", kind),
    where,
    html("label", {}, strength, severity),
    html("label", {}, "Plant seconds", lasting),
  ];
}

const faultInWords = ({ kind, target, severity }) =>
  `${words(kind)}${target ? ` of ${spaced(target)}` : ""}, severity ${severity}`;

/** Lists the faults that act now, those that the demo has yet to inject, and the plant's trip. */
function showFaults(list, { active, planned, trip_cause: tripCause, time_s: nowS }) {
  async function order(body) {
    try {
      showFaults(list, await call("faults", body));
    } catch (error) {
      notify(explained(error), true);
    }
  }
  const row = (kind, text, label, body) =>
    html(
      "footer",
      { class: kind },
      html("p", {}, text, html("small")),
      html("button", { type: "button", class: "command", onclick: () => order(body) }, label),
    );
  redraw(list, [active, planned, tripCause], () => [
    ...active.map((fault) => row("acting", faultInWords(fault), "Clear", { clear: fault })),
    ...planned.map((fault) => row("planned", `Still to come: ${faultInWords(fault)}`, "Cancel it", { clear: fault })),
    tripCause && row("trip", `Tripped on ${tripCause}`, "Reset at the plant", { reset_trip: true }),
  ]);
  list.querySelectorAll(".planned small").forEach((note, index) => {
    note.textContent = ` in ${duration(planned[index].onset_s - nowS)}`;
  });
  enableCommands();
}

async function inject(form) {
  const fault = {
    kind: form.get("kind"),
    target: form.get("target"),
    severity: Number(form.get("severity")),
    duration_s: Number(form.get("duration_s")) || null,
  };
  await call("faults", { inject: fault });
  notify(`Injected: ${spaced(fault.kind)}. The controller is not told.`);
}

export function start(plant) {
  async function open() {
    const simulator = await call("faults");
    const list = html("div", { id: "fault-list" });
    showFaults(list, simulator);
    const content = [...fields(plant, simulator), list];
    const box = dialog({ title: "Inject a fault into the simulator", content, verb: "Inject", submit: inject });
    if (!box) return;
    // The page itself says so when the controller does not answer.
    const refresh = () => call("faults").then((latest) => showFaults(list, latest), () => {});
    const timer = setInterval(refresh, REFRESH_MS);
    box.addEventListener("close", () => clearInterval(timer));
  }
  const onclick = () => open().catch((error) => notify(explained(error), true));
  byId("views").before(html("button", { id: "faults", onclick }, "Inject a fault…"));
}
