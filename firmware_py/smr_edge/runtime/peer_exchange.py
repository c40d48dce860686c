"""Between the scan and the connections to the peer: what is sent when, and what becomes an input.

Each box sends its whole state several times a second. The step gets, and the journal records, only some of
these reports: those with news, one every few seconds, and the last before a silence. So a takeover starts
from the latest state, and the standby's flash is spared.
"""

import asyncio
import math
import secrets
import threading
import time
from collections import deque
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from smr_edge.core.decision import Decision
from smr_edge.core.errors import InputError
from smr_edge.core.findings import Fact
from smr_edge.core.peer import PeerInput, PeerReport, Revision
from smr_edge.core.release import this_release
from smr_edge.journal.setup import Setup
from smr_edge.runtime.peer_messages import MESSAGE_VERSION, PeerMessage, decoded, settings_of
from smr_edge.runtime.session import Session

# These are in real time.
_REPORT_PERIOD_S = 0.25
_LONGEST_DELIVERY_S = 0.75  # a box that beat on for longer after a report was due may have had more to tell
_SILENCE_S = 2.0  # then the peer is lost
_FOLLOWING_INPUT_PERIOD_S = 5.0
_WAITING_INPUT_PERIOD_S = 1.0  # for a standby that does not follow yet
_CONFIRMATION_POLL_S = 0.01

_REPORTS_PER_TIMEOUT = 12  # at least, so that the last one is an input well before a takeover
_QUIET_REPORT_PERIODS = 2.5
SILENT = "it has fallen silent"
_USUAL_MESSAGE_BYTES = 10_000  # a larger state, as with a long schedule, is journalled that much less often
_MOST_EVENTS = 64  # kept for the peer's journal until it has them


class _Received(NamedTuple):
    message: PeerMessage
    size_bytes: int
    at_s: float  # on the monotonic clock


def _headline(report: PeerReport) -> tuple[object, ...]:
    """The parts of a report whose change is news."""
    return (
        report.controller_id,
        report.revision,
        report.active,
        report.holds_plant,
        report.writes,
        report.taken,
        report.offered_at_beat,
        report.unfit,
    )


class PeerExchange:
    """The scan calls `inputs` and `after_cycle`, and neither waits. Connections use it from their threads."""

    def __init__(self, session: Session, speed: float) -> None:
        config = session.controller.config
        self._session = session
        self.address = config.peer.url if config.peer else None  # None until a peer calls in
        self.outgoing: PeerMessage | None = None
        self.senders: tuple[Callable[[], object], ...] = ()  # each is called when `outgoing` has changed
        self.failure = "it has not answered yet"  # why the last connection failed
        self._lock = threading.Lock()

        wall_period_s = config.period_s / speed
        longest_s = min(_REPORT_PERIOD_S, config.guard.handshake_timeout_s / _REPORTS_PER_TIMEOUT)
        self._report_cycles = max(1, math.floor(longest_s / wall_period_s))
        self._unreported_beats = self._report_cycles + _LONGEST_DELIVERY_S / wall_period_s + 2
        self._quiet_s = _QUIET_REPORT_PERIODS * max(longest_s, config.period_s) / speed
        self.silence_s = _SILENCE_S + 2 * wall_period_s

        self._run = secrets.token_hex(8)
        self._received: _Received | None = None
        self._passed_on: _Received | None = None  # the last report that the step got, and when it got it
        self._first_cycle_s: float | None = None
        self._lost: bool | None = None  # as the step was last told
        self._cycles_unreported = 0
        self._events: deque[tuple[Revision, str, str]] = deque(maxlen=_MOST_EVENTS)
        self._settings: tuple[Setup, dict[str, str]] | None = None

    def subscribe(self, sender: Callable[[], object]) -> None:
        with self._lock:
            self.senders = (*self.senders, sender)

    def unsubscribe(self, sender: Callable[[], object]) -> None:
        with self._lock:
            self.senders = tuple(each for each in self.senders if each is not sender)

    def receive(self, text: str, address: str) -> None:
        """Take one message from a connection, or raise an InputError if its sender cannot be the peer."""
        message, controller = decoded(text), self._session.controller
        sender_id = message.report.controller_id
        if message.identity != controller.config.plant.identity:
            raise InputError(f"the two boxes are for different plants: one is for {message.identity}")
        if sender_id == controller.controller_id:
            raise InputError(f"both ends have the controller id {sender_id}; each box needs its own")
        with self._lock:
            last, now_s = self._received, time.monotonic()
            if last and last.message.run == message.run and last.message.number >= message.number:
                return  # it has come by the other connection already
            peer_id = last.message.report.controller_id if last else sender_id
            if last and peer_id != sender_id and now_s - last.at_s < self.silence_s:
                raise InputError(f"controller {controller.controller_id} is paired with {peer_id} already")
            self._received = _Received(message, len(text), now_s)
            self.address, self.failure = self.address or address, SILENT

    def inputs(self) -> tuple[PeerInput | None, tuple[Fact, ...]]:
        """This cycle's news of the peer, if there is any, and the facts that hold about it."""
        if self.address is None:
            return None, ()
        received, now_s = self._received, time.monotonic()
        self._first_cycle_s = self._first_cycle_s or now_s
        lost = now_s - (received.at_s if received else self._first_cycle_s) > self.silence_s
        news = None
        if received and not lost and (self._lost or self._is_due(received, now_s)):
            news = PeerInput(self.address, report=received.message.report)
            self._passed_on = received._replace(at_s=now_s)
        elif lost != self._lost:
            news = PeerInput(self.address, lost)
        self._lost = lost
        if lost:
            return news, (Fact("peer_lost", "peer", f"the other box, at {self.address}: {self.failure}"),)
        return news, self._differences(received.message) if received else ()

    def _is_due(self, received: _Received, now_s: float) -> bool:
        report, passed_on = received.message.report, self._passed_on
        if passed_on is None or _headline(report) != _headline(passed_on.message.report):
            return True
        if received.message is passed_on.message or report.state is None:
            return False
        place = self._session.controller.pair.state
        is_waiting = not (place.following or place.active)
        period_s = _WAITING_INPUT_PERIOD_S if is_waiting else _FOLLOWING_INPUT_PERIOD_S
        period_s *= max(1.0, received.size_bytes / _USUAL_MESSAGE_BYTES)
        return now_s - passed_on.at_s >= period_s or now_s - received.at_s >= self._quiet_s

    def _own_settings(self) -> dict[str, str]:
        session = self._session
        if self._settings is None or self._settings[0] is not session.setup:  # a model has been promoted
            self._settings = (session.setup, settings_of(session.controller.config, session.setup))
        return self._settings[1]

    def _differences(self, message: PeerMessage) -> tuple[Fact, ...]:
        own, theirs = self._own_settings(), message.settings
        if own == theirs and message.release == this_release():
            return ()
        parts = sorted(name for name in own.keys() | theirs.keys() if own.get(name) != theirs.get(name))
        if message.release != this_release():
            parts.append(f"release ({' and '.join(sorted([this_release(), message.release]))})")
        return (Fact("peer_differs", "peer", f"the two boxes differ in {', '.join(parts)}"),)

    def after_cycle(self, decision: Decision, news: PeerInput | None) -> None:
        """Make the next message, if one is due, and wake the connections that send it."""
        session = self._session
        if decision.pair is None:
            return
        if news and news.report and decision.pair.following and self._passed_on:
            session.schedule.requested_unix_s = self._passed_on.message.scheduled_unix_s
        revision = session.controller.pair.state.revision
        if decision.pair.role == "active" or session.controller.pair.state.offering:
            self._events += [
                (revision, f"{event.kind} {event.subject}", event.message)
                for event in decision.events
                if event.kind != "peer"
            ]
        self._cycles_unreported += 1
        if self.senders and (decision.events or news or self._cycles_unreported >= self._report_cycles):
            self._cycles_unreported = 0
            self.outgoing = self._message(decision, revision)
            for wake in self.senders:
                wake()

    def _message(self, decision: Decision, revision: Revision) -> PeerMessage:
        session = self._session
        events = tuple(
            (at.serial, subject, text)
            for at, subject, text in self._events
            if at.term == revision.term and not self._peer_has(at)
        )
        report = session.controller.pair.report(decision.time_s, self._unreported_beats)
        return PeerMessage(
            version=MESSAGE_VERSION,
            run=self._run,
            number=decision.cycle,
            identity=session.controller.config.plant.identity,
            release=this_release(),
            settings=self._own_settings(),
            scheduled_unix_s=session.schedule.requested_unix_s,
            report=replace(report, events=events),
        )

    def _peer_has(self, revision: Revision) -> bool:
        taken = self._received.message.report.taken if self._received else None
        return taken is not None and taken.term == revision.term and taken.serial >= revision.serial

    async def confirmed(self, revision: Revision) -> bool:
        """Wait until the peer has taken up this revision. False if it is lost, or does not do so in time."""
        give_up_s = time.monotonic() + self.silence_s
        while not (self._peer_has(revision) or self._lost or time.monotonic() > give_up_s):
            await asyncio.sleep(_CONFIRMATION_POLL_S)
        return self._peer_has(revision)
