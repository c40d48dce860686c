"""Link faults without a link: the frames and facts that the fieldbus would give in lock-step."""

import math
import random

import numpy as np

from smr_edge.core.findings import Fact
from smr_edge.core.frame import Command, Frame, Handshake, Quality
from smr_edge.fieldbus.clocks import FrameClock, LifeWatch, stale_after_s
from smr_sim.faults import LINK_FAULTS, Fault
from smr_sim.simulated import SimulatedPlant
from smr_tools.rig.timeline import Timeline


class ModelledLink:
    """Uses the box's own life counter and clock logic. A lost or late reply costs that scan alone."""

    def __init__(self, plant: SimulatedPlant, period_s: float, seed: int) -> None:
        self._plant, self._period_s = plant, period_s
        faults = [fault for fault in plant.faults if fault.kind in LINK_FAULTS]
        self._coming = Timeline(faults, lambda fault: fault.onset_s)
        self._begun: list[Fault] = []  # and not yet over, so that a long run does not look at them all
        self._device = next(iter(plant.config.devices))
        self._random = random.Random(seed)
        self._clock = FrameClock(period_s, period_s)
        self._life = LifeWatch(stale_after_s(period_s, period_s))
        self._life.alive(-1, period_s)
        self._held = plant.frame()
        self._scans = self._count = self._ticks = 0
        self._writable = True

    def _strengths(self) -> dict[str, float]:
        """The present severity of each kind of link fault that acts."""
        time_s = self._plant.time_s
        strengths: dict[str, float] = {}
        if self._begun or time_s >= self._coming.next_s:
            self._begun = [each for each in (*self._begun, *self._coming.due(time_s)) if time_s < each.end_s]
            for fault in self._begun:
                strengths[fault.kind] = max(fault.strength(time_s), strengths.get(fault.kind, 0.0))
        return strengths

    def read(self, clock_frozen: bool) -> tuple[Frame, tuple[Fact, ...]]:
        """One scan: the frame that the controller gets, and the fact of a lost link if there is one."""
        strengths = self._strengths()
        frozen = strengths.get("link_frozen", 0.0) > 0
        silent = (
            strengths.get("link_disconnect", 0.0) > 0
            or strengths.get("link_delay", 0.0) > self._period_s
            or self._random.random() < strengths.get("link_loss", 0.0)
        )
        if not frozen:
            self._held, self._count = self._plant.frame(), self._scans
            self._ticks = self._ticks if clock_frozen else self._scans
        self._scans += 1
        self._writable = not (silent or frozen)
        alive = self._life.alive(math.nan if silent else self._count, self._period_s)
        time_s = self._clock.advance(self._ticks if alive else math.nan, self._period_s, self._period_s)
        held = self._held
        if alive:
            handshake = held.handshake._replace(clock_stalled=True) if self._clock.stalled else held.handshake
            return Frame(time_s, held.values, held.quality, held.readbacks, handshake), ()
        quality = np.full_like(held.quality, Quality.MISSING if silent else Quality.STALE)
        blank = Frame(time_s, held.values * math.nan, quality, (math.nan,) * len(held.readbacks), Handshake())
        trouble = "no answer" if silent else "its life counter is not changing"
        return blank, (Fact("link_lost", self._device, trouble),)

    def write(self, command: Command) -> None:
        if self._writable:
            self._plant.apply(command)
