"""One box's part in a pair: which of the two is active, and following the other's state.

The active box takes requests and supervises the plant. The standby runs its own stages, so that they are
warm, but its supervisor and its start permit stand still, as copies of the active box's. They go on from
there when the peer falls silent or this box claims the plant.
"""

from dataclasses import replace
from typing import Annotated

from smr_edge.config.controller import Config
from smr_edge.controller.migrations import STATE_VERSION, migrated
from smr_edge.controller.output import Output
from smr_edge.core.decision import Alarm, Authority, Event, Reply, Request
from smr_edge.core.errors import InputError
from smr_edge.core.findings import Fact
from smr_edge.core.peer import PairState, PairStatus, PeerInput, PeerReport, Revision
from smr_edge.core.state import Saved, Snapshot, Stateful
from smr_edge.guard.handover import Pairing
from smr_edge.supervision.situation import Situation
from smr_edge.supervision.supervisor import Supervisor

# The facts that tell of the box itself, and not of the plant or the peer.
_FAULTS_OF_A_BOX = ("link_lost", "wrong_plant", "stage_failed", "journal_failed", "certificate_expiring")
_FAULT_DELAY_S = 2.0  # a few scans that go unanswered make no box unfit
_LONGEST_CAUSE = 200  # characters
_ABOUT_ALARMS = ("acknowledge", "shelve")
_OFFSET_SLACK_S = 2.0  # reports arrive with some jitter, which must not move the alarms' times about


class Pair(Stateful):
    """Settles this box's role in each cycle. A box that runs alone is always the active one."""

    state: Annotated[PairState, Saved("state")]

    def __init__(
        self, config: Config, authority: Authority, controller_id: int, supervisor: Supervisor, output: Output
    ) -> None:
        self._id, self._authority = controller_id, authority
        self._supervisor, self._output, self._handover = supervisor, output, output.handover
        self._setpoints = tuple(config.plant.setpoint_index)
        self.state = PairState()
        self._shifted: tuple[tuple[Alarm, ...], float, tuple[Alarm, ...]] = ((), 0.0, ())

    def note_restart(self) -> None:
        """Whatever role this box had, it must be settled afresh."""
        old = self.state
        self.state = PairState(peer=old.peer, revision=old.revision, offset_s=old.offset_s)
        if old.peer:  # its id still holds, but not what it was doing
            self.state.peer = replace(old.peer, active=True, offered_at_beat=None, unfit=(), taken=None)

    def hear(self, news: PeerInput | None) -> Pairing | None:
        """Take in the news of the peer. Returns what the hand-over needs to know, or None if alone."""
        state = self.state
        if news:
            state.address, state.lost = news.address, news.lost
            if news.report:
                state.peer = replace(news.report, state=None, events=())
        if state.address is None:
            state.active = True
            return None
        if state.peer is None:
            return Pairing(state.active)
        has_its_state = state.taken == state.peer.revision  # an offer is taken only with that
        offered_at_beat = state.peer.offered_at_beat if has_its_state else None
        return Pairing(state.active, state.peer.controller_id, offered_at_beat)

    def follow(self, news: PeerInput | None, time_s: float, events: list[Event]) -> None:
        """With the handshake read: take up the peer's state if it leads, or stop following it."""
        state, handover = self.state, self._handover
        was_following = state.following
        if state.lost or handover.will_beat:
            state.following = False
        elif news and (report := news.report):
            state.following = self._is_led_by(report, time_s) and self._take_up(report, time_s, events)
        if state.following and not was_following:
            events.append(Event("peer", "following", f"this box follows {self._peer_in_words()}"))

    def take_role(self, now: Situation, facts: list[Fact], events: list[Event]) -> Situation:
        """Become the active box or the standby, and add to `facts` what ails the standby."""
        state = self.state
        self._set_active(self._should_be_active(), events)
        self._note_faults(facts, now.time_s - state.offset_s)
        if state.active and state.peer and state.peer.unfit and not state.lost:
            message = f"the standby is not fit to take over: {'; '.join(state.peer.unfit)}"
            facts.append(Fact("standby_unfit", "peer", message))
        return now if state.active else now._replace(standby=True)

    def _note_faults(self, facts: list[Fact], time_s: float) -> None:
        state = self.state
        faults = sorted({fact.message for fact in facts if fact.kind in _FAULTS_OF_A_BOX})
        if not faults or state.faultless_s is None:
            state.faultless_s = time_s
        state.faults = tuple(faults) if time_s - state.faultless_s >= _FAULT_DELAY_S else ()

    def _is_led_by(self, report: PeerReport, time_s: float) -> bool:
        """Whether the peer's state is the one that counts. The plant decides, if it shows an owner."""
        state, handover = self.state, self._handover
        is_newer = report.revision > state.revision
        if handover.sees_plant(time_s) and not handover.is_vacant():
            return handover.last_owner == report.controller_id and (
                report.holds_plant or is_newer or (report.active and report.revision == state.revision)
            )
        if state.active:
            return report.active and not self._outranks(report)
        return report.active or is_newer

    def _outranks(self, report: PeerReport) -> bool:
        """Whether this box has the later state or, with the same state, the lower id."""
        return (self.state.revision, report.controller_id) > (report.revision, self._id)

    def _should_be_active(self) -> bool:
        """The plant decides. Where nobody holds it, the boxes agree on the one with the later state."""
        state, handover, peer = self.state, self._handover, self.state.peer
        if handover.state.holding or state.following:
            return not state.following
        if not handover.is_vacant():
            return state.active and handover.last_owner == self._id
        if state.active or state.lost:
            return True
        if peer is None or peer.active:
            return False
        return peer.offered_at_beat is not None or (not state.offering and self._outranks(peer))

    def _set_active(self, active: bool, events: list[Event]) -> None:
        state, permit = self.state, self._output.permit
        if active and not state.active:
            latest_term = max(state.revision.term, state.peer.revision.term if state.peer else 0)
            state.revision = Revision(latest_term + 1)
            if state.offering:
                how = "again, because its peer did not take over"
            elif permit.state.has_peers_latest:
                how = "and has its peer's latest state"
            else:
                how = "and goes on from its own state, which is not known to be its peer's latest"
            events.append(Event("peer", "active", f"this box is the active one {how}"))
            state.offering = permit.state.has_peers_latest = False
        elif state.active and not active:
            events.append(Event("peer", "standby", "this box is the standby"))
        state.active = active

    def _take_up(self, report: PeerReport, time_s: float, events: list[Event]) -> bool:
        """Make the peer's supervisor and start permit this box's own. Returns whether that could be done."""
        state, output = self.state, self._output
        if report.state is None:
            return False
        own = self._shared_state(time_s)
        try:
            self._restore_shared(migrated(report.state))
        except (InputError, LookupError, TypeError, ValueError, AttributeError) as error:
            self._restore_shared(own)
            cause = " ".join(str(error).split())[:_LONGEST_CAUSE]
            state.unreadable = f"it cannot read its peer's state: {cause}"
            return False
        if report.setpoints != self._setpoints:
            output.permit.forget()
        output.permit.note_inherited(report.most_unreported_beats)
        output.guard.forget_plant()
        self._handover.stand_down()

        known_serial = state.taken.serial if state.taken and state.taken.term == report.revision.term else 0
        events += [
            Event("peer", subject, text) for serial, subject, text in report.events if serial > known_serial
        ]
        state.revision = state.taken = report.revision
        state.offering, state.unreadable = False, None
        offset_s = report.time_s - time_s
        if not 0 <= state.offset_s - offset_s <= _OFFSET_SLACK_S:
            state.offset_s = offset_s
        return True

    def _shared_state(self, time_s: float) -> Snapshot:
        """Laid out as a controller's snapshot, so that a later release can migrate it like one."""
        return {
            "version": STATE_VERSION,
            "time_s": time_s,
            "pipeline": {"stages": {}, "failures": []},
            "supervisor": self._supervisor.snapshot(),
            "output": self._output.snapshot(),
        }

    def _restore_shared(self, shared: Snapshot) -> None:
        self._supervisor.restore(shared["supervisor"])
        self._output.permit.restore(shared["output"]["permit"])
        handover = shared["output"]["handover"]["state"]
        self._handover.state.handed_over = bool(handover["handed_over"] or handover["released"])

    def end_cycle(self, events: list[Event]) -> PairStatus:
        """Count a new revision if anything has happened, and stand down if a switch-over was asked for."""
        state, peer = self.state, self.state.peer
        if state.active and state.offering:
            self._handover.stand_down()
            events.append(Event("peer", "standby", "this box has stopped writing, for its peer to take over"))
        if state.active and events:
            state.revision = Revision(state.revision.term, state.revision.serial + 1)
        state.active &= not state.offering
        assert state.address is not None
        return PairStatus(
            role="active" if state.active else "standby",
            following=state.following,
            peer_writes=state.following and peer is not None and peer.writes,
            peer_id=peer.controller_id if peer else None,
            peer_address=state.address,
            peer_role="lost" if state.lost or not peer else "active" if peer.active else "standby",
            peer_unfit=peer.unfit if peer and not state.lost else (),
            controlled_by=self._handover.last_owner or None,
        )

    def report(self, time_s: float, most_unreported_beats: float) -> PeerReport:
        """What to tell the peer after the cycle at frame time `time_s`. This changes nothing."""
        state = self.state
        unfit = [*state.faults, *filter(None, [state.unreadable])]
        if self._authority == "advisory" and state.peer and state.peer.holds_plant:
            unfit.append("it was started in advisory authority")
        return PeerReport(
            controller_id=self._id,
            revision=state.revision,
            active=state.active,
            holds_plant=self._handover.state.holding,
            writes=self._output.in_control and state.active,
            time_s=time_s + state.offset_s,
            most_unreported_beats=most_unreported_beats,
            setpoints=self._setpoints,
            taken=state.taken,
            offered_at_beat=self._handover.state.beat if state.offering else None,
            unfit=tuple(unfit),
            state=None if state.following else self._shared_state(time_s),
        )

    def refusal(self, request: Request) -> Reply | None:
        """A standby's answer, which says where control is. None if this box may carry out the request."""
        state = self.state
        if state.active or request.action == "model":
            return None
        if request.action in _ABOUT_ALARMS and state.lost:  # the alarms on show are its own
            return None
        owner = self._handover.last_owner
        if state.following or (owner and state.peer and owner == state.peer.controller_id):
            where = f"send it to {self._peer_in_words()}"
        elif owner and owner != self._id:
            where = (
                f"the plant shows controller {owner} in control, and this box's peer is at {state.address}"
            )
        else:
            where = "control is changing hands, so send it again in a few seconds"
        outcome = "the plant is NOT being shut down" if request.action == "shutdown" else "nothing was done"
        return Reply(False, f"this box is the standby, and {outcome}; {where}")

    def switch_over(self) -> Reply:
        """Pass control to the standby at the end of this cycle, if it is ready for that."""
        state, peer = self.state, self.state.peer
        if state.address is None:
            return Reply(False, "this box has no peer")
        if state.lost or peer is None:
            return Reply(False, f"the standby at {state.address} does not answer")
        if peer.unfit:
            return Reply(False, f"the standby is not fit to take over: {'; '.join(peer.unfit)}")
        if peer.active or peer.taken is None or peer.taken.term != state.revision.term:
            return Reply(False, "the standby does not have this box's state yet")
        state.offering = True
        return Reply(True, f"passing control to {self._peer_in_words()}")

    def _peer_in_words(self) -> str:
        assert self.state.peer is not None
        return f"controller {self.state.peer.controller_id} at {self.state.address}"

    def alarms(self) -> tuple[Alarm, ...]:
        """The supervisor's alarms, with their times on this box's frame time."""
        shown, offset_s = self._supervisor.alarms.shown, self.state.offset_s
        if not offset_s:
            return shown
        if self._shifted[0] is not shown or self._shifted[1] != offset_s:
            self._shifted = (shown, offset_s, tuple(_earlier(alarm, offset_s) for alarm in shown))
        return self._shifted[2]


def _earlier(alarm: Alarm, by_s: float) -> Alarm:
    times_s = {name: getattr(alarm, name) for name in ("since_s", "shelved_until_s", "bypassed_until_s")}
    return alarm._replace(**{name: at_s - by_s for name, at_s in times_s.items() if at_s is not None})
