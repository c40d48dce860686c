// Dialogs, and sending requests.

import { Refusal, call, session, signIn, signOut } from "./api.js";
import { byId, html } from "./dom.js";
import { words } from "./format.js";

const NOTICE_MS = { accepted: 4000, refused: 12000 };
let noticeTimer;

export function notify(text, refused = false) {
  const notice = byId("notice");
  Object.assign(notice, { textContent: text, className: refused ? "medium" : "", hidden: false });
  clearTimeout(noticeTimer);
  noticeTimer = setTimeout(() => (notice.hidden = true), refused ? NOTICE_MS.refused : NOTICE_MS.accepted);
}

export const explained = (error) =>
  error instanceof Refusal
    ? `Refused: ${error.message}`
    : "No answer. It may or may not have taken effect; check before you repeat it.";

async function request(order) {
  const reply = await call("requests", order);
  notify(words(reply.message));
}

/** For a button that acts at once. */
export const send = (order) => request(order).catch((error) => notify(explained(error), true));

/** Only an operator with a live feed can press a command. `data-idle` marks one with nothing to do. */
export function enableCommands() {
  const operator = session.role === "operator";
  for (const button of document.querySelectorAll(".command")) {
    button.disabled = !operator || !session.live || button.hasAttribute("data-idle");
    button.title = operator ? "" : "Sign in with an operator's token to command";
  }
}

/** A modal form. It stays open, and says why, if `submit` fails. */
export function dialog({ title, content, verb, submit, wide = false, command = true }) {
  const problem = html("p", { class: "problem", role: "alert" });
  const cancel = html("button", { type: "button", autofocus: command, onclick: () => box.close() }, "Cancel");
  const confirm = html("button", { class: command ? "main command" : "main" }, verb);
  async function submitted(event) {
    event.preventDefault();
    if (confirm.hasAttribute("data-idle")) return;
    confirm.toggleAttribute("data-idle", true);
    try {
      await submit(new FormData(event.target));
      box.close();
    } catch (error) {
      problem.textContent = explained(error);
    }
    confirm.toggleAttribute("data-idle", false);
  }
  const footer = html("footer", {}, cancel, confirm);
  const form = html("form", { onsubmit: submitted }, html("h2", {}, title), content, problem, footer);
  const box = html("dialog", { class: wide && "wide", onclose: () => box.remove() }, form);
  document.body.append(box);
  box.showModal();
  enableCommands();
  return box;
}

/** A request that is sent only after a second look. `order` turns the form's fields into it. */
export const confirmRequest = ({ order, ...form }) =>
  dialog({ ...form, submit: (fields) => request(order(fields)) });

export function askForToken() {
  const field = html("input", { name: "token", type: "password", required: true, autocomplete: "off" });
  const help = "On the box, `smr console` opens this page signed in, and `smr token add` makes a token.";
  dialog({
    title: "Sign in",
    content: [html("label", {}, "Token", field), html("p", { class: "quiet" }, help)],
    verb: "Sign in",
    command: false,
    submit: (fields) => signIn(fields.get("token").trim()),
  });
}

export function showUser() {
  const { name, role } = session;
  byId("user").textContent = role
    ? `${name === role ? words(role) : `${name}, ${role}`} · Sign out`
    : "View only · Sign in";
  byId("user").onclick = role ? signOut : askForToken;
}

const CONFIRMED = {
  reset: [
    "Reset",
    "This clears the controller's latches, once their causes have gone. The plant's own trip is reset at the plant.",
  ],
  shutdown: ["Shut down", "The controller writes its shutdown set points, and stays latched until a reset."],
  advisory: [
    "Hand over",
    "The controller stops writing, and disarms the plant's watchdog. It will no longer hold, run back or shut down the plant.",
  ],
  autonomous: [
    "Take control",
    "The controller starts writing set points again, from the plant's present ones, and moves toward its target.",
  ],
};

function confirmAction(action) {
  const [verb, meaning] = CONFIRMED[action];
  confirmRequest({ title: `${verb}?`, content: html("p", {}, meaning), verb, order: () => ({ action }) });
}

export function commandBar(plant) {
  for (const action of ["hold", "resume"]) byId(action).onclick = () => send({ action });
  for (const action of ["reset", "shutdown"]) byId(action).onclick = () => confirmAction(action);
  const handOver = byId("hand-over");
  handOver.hidden = !plant.may_write;
  return (status) => {
    byId("hold").toggleAttribute("data-idle", status.held_by != null);
    byId("resume").toggleAttribute("data-idle", status.held_by == null);
    byId("shutdown").toggleAttribute("data-idle", status.state === "shutdown");
    const next = status.handed_over ? "autonomous" : "advisory";
    handOver.textContent = `${CONFIRMED[next][0]}…`;
    handOver.onclick = () => confirmAction(next);
  };
}
