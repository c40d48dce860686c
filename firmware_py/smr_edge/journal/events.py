"""The events to be stored: those of each decision, changes of setup, and the controller's start and stop."""

from collections import deque
from collections.abc import Sequence
from typing import Any, NamedTuple

from smr_edge.core.release import this_release
from smr_edge.journal.changes import summary
from smr_edge.journal.cycles import Cycle
from smr_edge.journal.entries import Checkpoint, Entry
from smr_edge.journal.setup import Setup

# The kind and the two subjects of the events that tell when the controller was running.
CONTROLLER, STARTED, STOPPED = "controller", "started", "stopped"
# The kind of the events that tell how the configuration or a model has changed.
CHANGE = "change"

_MOST_UNWRITTEN = 2000  # events kept in memory while the disk fails; beyond that the oldest is dropped


class Moment(NamedTuple):
    """A recorded cycle's time, number, and the digest of its configuration."""

    time_s: float
    unix_s: float
    cycle: int
    setup: str


class NewEvent(NamedTuple):
    """An event that has yet to be stored. `details` holds its other fields, by name."""

    moment: Moment
    kind: str
    subject: str
    message: str
    details: dict[str, Any]


class PreviousRun(NamedTuple):
    """How the record of the controller that last used the folder ends."""

    end: Moment
    authority: str
    stop_is_recorded: bool
    orderly: bool | None  # None if its release recorded neither starts nor stops
    ends_with_backup: bool = False  # the run went on, and the rest of its record is elsewhere


class EventQueue:
    """Holds events until they are committed, so that those of a spell with a failing disk are not lost."""

    def __init__(self, previous: PreviousRun | None, last_setup: Setup | None) -> None:
        self.unwritten: deque[NewEvent] = deque(maxlen=_MOST_UNWRITTEN)
        self._previous, self._setup = previous, last_setup
        self._checkpoint: Checkpoint | None = None
        self._last: Moment | None = None

    def collect(self, entries: Sequence[Entry]) -> None:
        """Queue the events of these cycles. The first cycle of all also gives the start event."""
        for entry in entries:
            if isinstance(entry, Checkpoint):
                self._checkpoint = entry
            elif isinstance(entry, Cycle) and self._checkpoint:
                self._add_cycle(entry, self._checkpoint)

    def _add_cycle(self, cycle: Cycle, checkpoint: Checkpoint) -> None:
        decision = cycle.decision
        moment = Moment(decision.time_s, cycle.unix_s, decision.cycle, checkpoint.setup.digest)
        if self._last is None:
            self._add_start(moment, checkpoint.authority)
        if checkpoint.setup is not self._setup:
            self._add_change(moment, checkpoint.setup)
        self._last = moment
        for event in decision.events:
            details = event._asdict()
            kind, subject, message = details.pop("kind"), details.pop("subject"), details.pop("message")
            self.unwritten.append(NewEvent(moment, kind, subject, message, details))

    def _add_start(self, moment: Moment, authority: str) -> None:
        message = f"release {this_release()} started in {authority} authority"
        details: dict[str, Any] = {"authority": authority, "release": this_release()}
        if previous := self._previous:
            if not previous.stop_is_recorded:
                self._add_missing_stop(previous)
            if previous.authority != authority:
                message += f"; it was {previous.authority} before"
            details["previous"] = {
                "time_s": previous.end.time_s,
                "unix_s": previous.end.unix_s,
                "authority": previous.authority,
                "orderly": previous.orderly,
            }
        self.unwritten.append(NewEvent(moment, CONTROLLER, STARTED, message, details))

    def _add_change(self, moment: Moment, setup: Setup) -> None:
        earlier, self._setup = self._setup, setup
        if earlier and (changed := setup.differences_from(earlier)):
            # The configuration is read only at a start, so whatever changes later is a model.
            subject = "configuration" if self._last is None else "model"
            details = {"differences": [each._asdict() for each in changed], "previous_setup": earlier.digest}
            self.unwritten.append(NewEvent(moment, CHANGE, subject, summary(changed), details))

    def _add_missing_stop(self, previous: PreviousRun) -> None:
        if previous.ends_with_backup:
            message = "the record ends here, where the backup that was restored was made"
        elif previous.orderly is None:
            message = "the record ends here; it does not say how the controller ended"
        else:
            message = "ended without stopping: it was killed, lost power, or could not write to its disk"
        self.unwritten.append(
            NewEvent(previous.end, CONTROLLER, STOPPED, message, {"orderly": previous.orderly})
        )

    def add_stop(self, error: Exception | None) -> None:
        """Record the end of this run, if it made any cycle. `error` is what ended it, if anything did."""
        if self._last:
            message = f"ended on an error: {error!r}" if error else "stopped in an orderly way"
            self.unwritten.append(
                NewEvent(self._last, CONTROLLER, STOPPED, message, {"orderly": error is None})
            )
