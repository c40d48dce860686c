// Talking to the controller. The token lives in this tab alone, and never in a cookie.

const WAIT_MS = { GET: 8000, POST: 20000 };

export const session = { name: null, role: null, live: false };

export class Refusal extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

export async function call(path, body, token = sessionStorage.getItem("token")) {
  const method = body ? "POST" : "GET";
  const response = await fetch(`api/${path}`, {
    method,
    body: body && JSON.stringify(body),
    headers: { "Content-Type": "application/json", ...(token && { Authorization: `Bearer ${token}` }) },
    signal: AbortSignal.timeout(WAIT_MS[method]),
  });
  const answer = await response.json();
  if (response.status === 401) Object.assign(session, { name: null, role: null });
  if (!response.ok) throw new Refusal(response.status, answer.error ?? answer.message);
  return answer;
}

export async function identify() {
  Object.assign(session, await call("session"));
}

export async function signIn(token) {
  const holder = /^[!-~]+$/.test(token) && (await call("session", null, token));
  if (!holder.role) throw new Refusal(401, "this token is not one of this controller's");
  sessionStorage.setItem("token", token);
  Object.assign(session, holder);
}

export function signOut() {
  sessionStorage.removeItem("token");
  location.reload();
}

/** Sign in with the ticket that `smr console` put in the address. */
export async function redeemTicket() {
  const ticket = new URLSearchParams(location.hash.slice(1)).get("ticket");
  if (!ticket) return;
  history.replaceState(null, "", location.pathname);
  await signIn((await call("session", { ticket })).token);
}

/** Run `job` again and again, never two at once. */
export async function every(periodMs, job, failed) {
  for (;;) {
    try {
      await job();
    } catch (error) {
      failed(error);
    }
    await new Promise((resolve) => setTimeout(resolve, periodMs));
  }
}
