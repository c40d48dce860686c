"""A test pattern in place of a plant: each reading shows which channel it is and when it was taken."""

import math

import numpy as np

from smr_edge.config.plant import PlantConfig
from smr_edge.core.frame import Command, Floats, Frame, Handshake
from smr_sim.faults import Fault

_CYCLE_STEPS = 4096  # after which the pattern repeats
_PHASE_STEP = 0.381966  # from the golden ratio, which keeps the phases of any number of channels apart
_TOLERANCE = 1e-5  # of a channel's span; one step moves it twenty times as far


class PatternPlant:
    """A plant whose channels are sawtooth waves, each with its own phase, for testing links."""

    def __init__(self, config: PlantConfig, step_s: float = 0.1) -> None:
        self.time_s = 0.0
        self.faults: list[Fault] = []
        self.identity = config.identity
        self.setpoints = tuple(setpoint.low for setpoint in config.setpoints)
        self.controller_id = self.heartbeat = 0
        self._step_s = step_s
        self._low = np.array([channel.low for channel in config.channels])
        self._span = np.array([channel.high - channel.low for channel in config.channels])
        self._discrete = np.array([channel.discrete for channel in config.channels])
        self._phases = np.arange(len(config.channels)) * _PHASE_STEP

    def advance(self, duration_s: float) -> None:
        self.time_s += duration_s

    def values_at(self, step: int) -> Floats:
        values = self._low + self._span * ((self._phases + step / _CYCLE_STEPS) % 1)
        return np.where(self._discrete, values.round(), values)

    def frame(self) -> Frame:
        values = self.values_at(round(self.time_s / self._step_s))
        handshake = Handshake(self.identity, True, self.controller_id, self.heartbeat)
        return Frame(self.time_s, values, np.zeros(len(values), np.uint8), self.setpoints, handshake)

    def apply(self, command: Command) -> None:
        self.setpoints = command.setpoints or self.setpoints
        self.controller_id, self.heartbeat = command.controller_id, command.heartbeat

    def age_steps(self, values: Floats, most: int = 100) -> float:
        """How many steps ago the plant showed these values, ignoring NaNs. Infinite if not within `most`."""
        now = round(self.time_s / self._step_s)
        for age in range(most):
            if not (np.abs(values - self.values_at(now - age)) > _TOLERANCE * self._span).any():
                return age
        return math.inf
