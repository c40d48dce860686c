// The demo's fault panel. It is served beside the console's own modules.

import { call } from "./api.js";
import { dialog, enableCommands, explained, notify } from "./commands.js";
import { byId, html } from "./dom.js";
import { labelOf, spaced, unitOf, words } from "./format.js";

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

function standing({ active, trip_cause: tripCause }, list) {
  async function order(body) {
    try {
      standing(await call("faults", body), list);
    } catch (error) {
      notify(explained(error), true);
    }
  }
  const row = (text, label, body) =>
    html(
      "footer",
      {},
      html("p", {}, text),
      html("button", { type: "button", class: "command", onclick: () => order(body) }, label),
    );
  const faults = active.map(({ kind, target }) =>
    row(`${words(kind)} ${spaced(target ?? "")}`, "Clear", { clear: kind }),
  );
  list.replaceChildren(
    ...faults,
    tripCause ? row(`Tripped on ${spaced(tripCause)}`, "Reset at the plant", { reset_trip: true }) : "",
  );
  enableCommands();
  return list;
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
    const desk = await call("faults");
    const content = [...fields(plant, desk), standing(desk, html("div"))];
    dialog({ title: "Inject a fault into the simulator", content, verb: "Inject", submit: inject });
  }
  const onclick = () => open().catch((error) => notify(explained(error), true));
  byId("views").before(html("button", { id: "faults", onclick }, "Inject a fault…"));
}
