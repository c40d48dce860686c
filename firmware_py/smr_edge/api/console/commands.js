// Dialogs, and sending requests.

import { Refusal, call, session, signIn, signOut } from "./api.js";
import { byId, html } from "./dom.js";
import { sentence, words } from "./format.js";

const NOTICE_MS = { accepted: 7000, refused: 12000 };
const DOUBLE_CLICK_MS = 500;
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
  notify(sentence(reply.message));
}

/** For a button that acts at once. */
export const send = (order) => request(order).catch((error) => notify(explained(error), true));

/** Only an operator with a live feed can press a command. `data-idle` marks one with nothing to do. */
export function enableCommands() {
  const operator = ["operator", "engineer"].includes(session.role);
  for (const button of document.querySelectorAll(".command")) {
    button.disabled = !operator || !session.live || button.hasAttribute("data-idle");
    button.title = operator ? "" : "Sign in with an operator's token to command";
  }
}

/** A modal form. It stays open, and says why, if `submit` fails. Gives null if another is open. */
export function dialog({ title, content, verb, submit, wide = false, command = true }) {
  if (document.querySelector("dialog[open]")) return null;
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
  // The second half of the double click that opened it must not press whatever lies under the pointer.
  const openedMs = performance.now();
  function ignoreDoubleClick(event) {
    if (event.detail < 2 || performance.now() - openedMs > DOUBLE_CLICK_MS) return;
    event.preventDefault();
    event.stopPropagation();
  }
  box.addEventListener("click", ignoreDoubleClick, { capture: true });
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

let shownRole = null;

/** Show who is signed in, and say so if their token has stopped working. */
export function showUser() {
  const { name, role } = session;
  if (shownRole && !role) notify("You are signed out: the controller no longer accepts your token.", true);
  shownRole = role;
  byId("user").textContent = role
    ? `${name === role ? words(role) : `${name}, ${role}`} · Sign out`
    : "View only · Sign in";
  byId("user").onclick = role ? signOut : askForToken;
}
