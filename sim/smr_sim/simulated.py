"""A simulated plant as the lab uses it: advance it, read it, command it, break it."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable

import numpy as np

from smr_edge.config.plant import PlantConfig
from smr_edge.config.schema import Band
from smr_edge.core.frame import Command, Floats, Frame, Quality
from smr_sim import instruments
from smr_sim.definition import PlantDefinition
from smr_sim.faults import SENSOR_FAULTS, Fault, fault_records
from smr_sim.plc import WATCHDOG_STATES, Plc

NO_RAMPS = np.zeros((0, 1))
_BAD = np.uint8(Quality.BAD)


class SimulatedPlant(ABC):
    """Physics behind instruments and a PLC, with the faults that have been injected.

    `ModelPlant` gets the physics from any `PlantModel`. The reference plant is a subclass itself, so that
    whole runs stay in compiled code. `smr_sim.building` makes either.
    """

    labels: tuple[str, ...]  # all that `label` can say

    def __init__(
        self,
        definition: PlantDefinition,
        setpoints: tuple[float, ...],
        instrument_table: Floats,
        step_s: float,
    ) -> None:
        self.definition = definition
        self.config: PlantConfig = definition.plant
        self.faults: list[Fault] = []
        self.limits: dict[str, Band] = dict(definition.model.limits)  # on true values, in every run
        self._step_s = step_s
        self._instruments = instrument_table
        self._sensor_faults = fault_records((), SENSOR_FAULTS, ())
        self._shown = np.zeros(len(self.config.channels))  # the readings, which `_run` keeps up to date
        watchdog = definition.model.watchdog
        self._plc = Plc(
            self.config, setpoints, definition.shutdown, watchdog.hold_after_s, watchdog.shutdown_after_s
        )
        self._earlier_trip: str | None = None  # the run's first trip, once that has been reset

    @property
    @abstractmethod
    def time_s(self) -> float: ...

    @abstractmethod
    def _run(self, step_s: float, steps: int) -> None:
        """Take so many steps, perhaps none, with the PLC's set points; then read the instruments."""

    @abstractmethod
    def _record(self, table: Floats, step_s: float, steps_a_row: int, ramps: Floats) -> None:
        """Fill the table of `record`, and leave the PLC with the set points that the ramps reached."""

    @abstractmethod
    def _take_faults(self) -> None:
        """Let the physics know that `faults` has changed."""

    @abstractmethod
    def _reset_protection(self) -> None: ...

    @property
    @abstractmethod
    def present_trip_cause(self) -> str | None:
        """What brought about the trip that stands now. None once that has been reset."""

    @abstractmethod
    def label(self) -> str:
        """The accident that acts, or else the operating condition."""

    @abstractmethod
    def truth(self) -> dict[str, float]:
        """The true value of each channel, the set points, `tripped`, `watchdog`, and hidden values."""

    @property
    @abstractmethod
    def delivered(self) -> float:
        """What the plant has produced since time 0: the output `delivers`, times hours."""

    def close(self) -> None:  # noqa: B027
        """Free what the model holds. The plant can still be read, but not advanced."""

    def advance(self, duration_s: float) -> None:
        """Let time pass. Raises a ModelFailure if the physics cannot go on."""
        steps = math.ceil(duration_s / self._step_s - 1e-6)
        step_s = duration_s / steps if steps else self._step_s
        plc = self._plc
        while steps and plc.deadline_s < self.time_s + steps * step_s:
            plc.check_watchdog(self.time_s)
            self._run(step_s, 1)
            steps -= 1
        self._run(step_s, steps)

    def record(self, rows: int, period_s: float, ramps: Floats = NO_RAMPS) -> Floats:
        """Run with no controller and no watchdog, and give a row for each period.

        A row has the readings, the true values, the set points, and the label's place in `labels`.
        A ramp has its start time, a goal for each set point, and a rate per second for each.
        """
        steps = math.ceil(period_s / self._step_s - 1e-6)
        table = np.empty((rows, 2 * len(self.config.channels) + len(self.config.setpoints) + 1))
        self._record(table, period_s / steps, steps, ramps)
        self.advance(0.0)
        return table

    def frame(self) -> Frame:
        """What a controller would read now."""
        values = self._shown.copy()
        quality = np.isnan(values) * _BAD if self.faults else np.zeros(len(values), np.uint8)
        return Frame(self.time_s, values, quality, self._plc.setpoints, self._plc.handshake())

    def apply(self, command: Command) -> None:
        """Set points count only in remote, and only while a heartbeat that was armed still beats."""
        self._plc.write(command, self.time_s)

    def set_remote(self, remote: bool) -> None:
        self._plc.set_remote(remote, self.time_s)

    @property
    def watchdog(self) -> str:
        return WATCHDOG_STATES[self._plc.watchdog]

    @property
    def trip_cause(self) -> str | None:
        """The cause of this run's first trip."""
        return self._earlier_trip or self.present_trip_cause

    def reset_trip(self) -> None:
        """The reset at the plant. It stays shut down until it is asked to start."""
        if self.present_trip_cause:
            self._earlier_trip = self.trip_cause
            self._reset_protection()
            self._plc.shut_down()

    def inject(self, *faults: Fault) -> None:
        for fault in faults:
            self.definition.check_fault(fault)
        self._set_faults([*self.faults, *faults])

    def clear(self, kind: str | None = None) -> None:
        """End every fault, or those of one kind."""
        for fault in [fault for fault in self.faults if kind in (None, fault.kind)]:
            self.remove(fault)

    def remove(self, fault: Fault) -> None:
        """End one of `faults`, or cancel it if it has not begun, and leave the others as they are."""
        if fault.kind == "sensor_stuck" and fault.target and fault.active(self.time_s):
            self._instruments[instruments.STUCK_AT, self.config.channel_index[fault.target]] = math.nan
        others = list(self.faults)
        others.remove(fault)
        self._set_faults(others)

    def _set_faults(self, faults: Iterable[Fault]) -> None:
        self.faults = list(faults)
        self._sensor_faults = fault_records(self.faults, SENSOR_FAULTS, list(self.config.channel_index))
        self._take_faults()
        self.advance(0.0)
