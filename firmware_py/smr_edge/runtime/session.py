"""A controller with its journal: every cycle is recorded, and a restart takes up the saved state."""

import math
import secrets

from smr_edge.config.controller import Config
from smr_edge.controller.controller import Controller
from smr_edge.controller.migrations import STATE_VERSION
from smr_edge.core.decision import Authority, Decision, Inputs
from smr_edge.core.errors import InputError
from smr_edge.core.findings import Fact
from smr_edge.core.frame import Frame
from smr_edge.core.state import Snapshot
from smr_edge.guard.handover import BEAT_WRAP
from smr_edge.journal.cycles import Cycle
from smr_edge.journal.entries import BLOCK_CYCLES, Checkpoint, Latest
from smr_edge.journal.setup import Setup
from smr_edge.journal.writer import Journal
from smr_edge.runtime.schedule import Schedule

_SAVE_PERIOD_S = 5.0
_MISSED_SAVES_ALLOWED = 3
_CLOCK_TOLERANCE_S = 1.0
# A longer outage than this means that the clock was not set: boards start in 1970, 2000 or 2010.
_LONGEST_OUTAGE_S = 5 * 365 * 86400.0


class Session:
    """Steps the controller, records each cycle, and saves its state. `speed` is that of a simulated plant."""

    def __init__(
        self, config: Config, authority: Authority | None, journal: Journal, speed: float = 1.0
    ) -> None:
        self.journal = journal
        self._speed = speed
        self.save_period_s = _SAVE_PERIOD_S  # in real time; an event saves at once
        saved = journal.saved or {}
        controller_id = saved.get("controller_id") or secrets.randbelow(65535) + 1
        self.controller = Controller(config, authority, controller_id)
        self.setup = Setup.of(config)
        self._doubt = journal.doubt
        self._saved_beat: int | None = None
        self.schedule = Schedule(config.schedule)
        self._stopped_unix_s = -math.inf
        fresh = self.controller.snapshot()  # the first is slow, so it is not left to the first cycle
        if saved:
            self._take_up(saved, fresh)
        self.handed_over = False  # as of the last save, which every request brings about
        self._offset_s: float | None = None
        self._clock_offset_s: float | None = None
        self._block_cycles = 0
        self._continues = False
        self._save_slot: int | None = None

    def _take_up(self, saved: Snapshot, fresh: Snapshot) -> None:
        """Restart from a saved state. An unreadable one leaves the controller fresh, and in doubt."""
        if saved.get("controller", {}).get("version", 0) > STATE_VERSION:
            raise InputError(f"{self.journal.folder}: was written by a later release")
        if saved.get("identity") not in (None, self.controller.config.plant.identity):
            raise InputError(
                f"{self.journal.folder}: belongs to plant {saved['identity']}; name another folder"
            )
        try:
            changed_stages = self.setup.changed_stages(saved["stage_digests"])
            self.controller.restart(saved["controller"], self._longest_unsaved_s, changed_stages)
            self._saved_beat = self.controller.output.handover.state.beat
            self.schedule.requested_unix_s = saved["scheduled_unix_s"]
            self._stopped_unix_s = saved["unix_s"]
        except (InputError, LookupError, TypeError, ValueError) as error:
            self.controller.restore(fresh)
            self._doubt = f"the saved state is unreadable: {error!r}"

    def replace_controller(self, controller: Controller, setup: Setup) -> None:
        """Between two cycles, carry on with other models. Only the stages that changed start afresh."""
        controller.restore(self.controller.snapshot(), setup.changed_stages(self.setup.stage_digests))
        self.controller, self.setup, self._continues = controller, setup, False

    def step(self, frame: Frame, inputs: Inputs, unix_s: float) -> Decision:
        """Run and record one cycle. The frame's time is moved onto controller time; `unix_s` is the clock."""
        journal, controller = self.journal, self.controller
        if self._offset_s is None:
            self._offset_s = self._continuing_offset_s(frame, unix_s)
        frame.time_s += self._offset_s
        if self._doubt or journal.failure or self._saved_beat is not None:
            inputs = inputs._replace(facts=(*inputs.facts, *self._storage_facts(frame)))
        # A standby leaves the schedule to its peer, and catches up with it if it takes over.
        place = controller.pair.state
        is_standby = not place.active and (place.address or inputs.peer)
        if not is_standby and (scheduled := self.schedule.due(unix_s)):
            inputs = inputs._replace(requests=(*scheduled, *inputs.requests))

        if place.following and self._speed == 1:
            self._clock_offset_s = None  # the peer's clock counts, until this box goes on by its own
        elif controller.config.dispatch and self._clock_has_moved(unix_s - frame.time_s):
            self._clock_offset_s = unix_s - frame.time_s
            inputs = inputs._replace(clock_offset_s=self._clock_offset_s)

        opens_block = journal.needs_checkpoint or not self._continues or self._block_cycles >= BLOCK_CYCLES
        if opens_block:
            state = controller.snapshot()
            journal.append(
                Checkpoint(self.setup, controller.authority, controller.controller_id, state, self._continues)
            )
            self._block_cycles, self._continues = 0, True
        decision = controller.step(frame, inputs)
        journal.append(Cycle(frame, inputs, decision, unix_s))
        self._block_cycles += 1
        # Saves fall on round times, as the history's samples do, so that one commit serves both.
        save_slot = math.floor(round(frame.time_s / (self.save_period_s * self._speed), 6))
        if decision.events or opens_block or save_slot != self._save_slot:
            self._save_slot = save_slot
            self.save(unix_s)
        return decision

    def _clock_has_moved(self, offset_s: float) -> bool:
        """Whether the dated schedule must be told the time. A sped-up plant runs its schedule as fast."""
        if self._clock_offset_s is None:
            return True
        return self._speed == 1 and abs(offset_s - self._clock_offset_s) > _CLOCK_TOLERANCE_S

    def _continuing_offset_s(self, frame: Frame, unix_s: float) -> float:
        """What to add to frame times, so that controller time runs on from the last run, outage included."""
        recorded_s, saved_s = self.journal.last_time_s, self.controller.time_s
        known_s = [time_s for time_s in (recorded_s, saved_s) if time_s is not None]
        if not known_s:
            return 0.0
        outage_s = unix_s - self._stopped_unix_s
        if saved_s is None or outage_s > _LONGEST_OUTAGE_S:
            outage_s = 0.0
        next_cycle_s = max(known_s) + self.controller.config.period_s
        resumed_s = max(next_cycle_s, min(known_s) + outage_s)
        return resumed_s - frame.time_s

    def _storage_facts(self, frame: Frame) -> list[Fact]:
        """A doubt about the saved state is stated once. A failing disk is stated for as long as it fails."""
        if self._saved_beat is not None and frame.handshake.heartbeat is not None:
            if self._ran_on_unsaved(frame.handshake.heartbeat - self._saved_beat, frame):
                self._doubt = self._doubt or "the saved state is older than the last heartbeat"
            self._saved_beat = None
        facts = [Fact("state_lost", "journal", self._doubt)] if self._doubt else []
        self._doubt = None
        if self.journal.failure:
            facts.append(Fact("journal_failed", "disk", self.journal.failure))
        return facts

    def _ran_on_unsaved(self, beats_since_save: int, frame: Frame) -> bool:
        """The plant still holds our last heartbeat, which shows how long we ran on after the last save."""
        if frame.handshake.controller_id != self.controller.controller_id:
            return False
        allowed_beats = self._longest_unsaved_s / self.controller.config.period_s
        return allowed_beats < beats_since_save % BEAT_WRAP < BEAT_WRAP - allowed_beats

    @property
    def _longest_unsaved_s(self) -> float:
        """In controller time: how far a sound saved state may lie behind the last cycle."""
        return _MISSED_SAVES_ALLOWED * self.save_period_s * self._speed

    def save(self, unix_s: float) -> None:
        """Queue the state that the next start will take up."""
        self.handed_over = self.controller.output.handover.handed_over
        state = {
            "controller": self.controller.snapshot(),
            "controller_id": self.controller.controller_id,
            "identity": self.controller.config.plant.identity,
            "stage_digests": self.setup.stage_digests,
            "scheduled_unix_s": self.schedule.requested_unix_s,
            "unix_s": unix_s,
        }
        self.journal.append(Latest(state))
