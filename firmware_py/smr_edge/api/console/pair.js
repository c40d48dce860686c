// The pair: this box's role, the other box, and the switch-over. A box that runs alone shows none of it.

import { confirmRequest } from "./commands.js";
import { byId, html } from "./dom.js";
import { put } from "./summary.js";

const SWITCH_OVER =
  "This box stops writing, and the standby goes on from the same set points, with the same target, holds and latches.";

/** For a panel that words the plan, the alarms or the set points by whether they are being carried out. */
export const withPairsAuthority = (update) => (status) =>
  update(status.pair?.peer_writes ? { ...status, authority: "autonomous" } : status);

function showPair({ role, peer_role: peerRole, peer_unfit: unfit, peer_address: address }) {
  const name = role === "active" ? "Active" : "Standby";
  if (peerRole === "lost") put("pair", name, "other box lost", "high");
  else if (unfit.length && role === "active") put("pair", name, "standby unfit", "medium");
  else if (role === "active") put("pair", name, peerRole === "standby" ? "standby ready" : "both active");
  else put("pair", name, peerRole === "active" ? `control is at ${address}` : "control is changing hands", "low");
}

export function pairPanel() {
  const button = byId("switch-over");
  const order = () => ({ action: "switch_over" });
  button.onclick = () =>
    confirmRequest({ title: "Switch over?", content: html("p", {}, SWITCH_OVER), verb: "Switch over", order });
  return ({ pair, controller_id: ownId }) => {
    byId("pair").hidden = !pair;
    button.hidden = pair?.role !== "active";
    if (!pair) return;
    showPair(pair);
    button.toggleAttribute("data-idle", pair.peer_role !== "standby");
    byId("pair").title =
      `This box is controller ${ownId}. The other is controller ${pair.peer_id ?? "?"}, at ${pair.peer_address}.`;
  };
}
