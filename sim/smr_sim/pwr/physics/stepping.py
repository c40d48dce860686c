"""One step of the whole plant, and the compiled loop that repeats it."""

import hashlib
from collections.abc import Callable
from pathlib import Path

import numpy as np
from numba import njit

from smr_sim import decay_heat, instruments
from smr_sim.compiling import cached_njit
from smr_sim.instruments import read, strength
from smr_sim.pwr.faults import ACCIDENTS, KINDS
from smr_sim.pwr.physics import water
from smr_sim.pwr.physics.controls import regulate
from smr_sim.pwr.physics.core import advance_core
from smr_sim.pwr.physics.labels import follow_trends, label_of
from smr_sim.pwr.physics.primary import advance_primary
from smr_sim.pwr.physics.protection import protect
from smr_sim.pwr.physics.room import advance_room
from smr_sim.pwr.physics.secondary import advance_secondary
from smr_sim.pwr.physics.sensing import sense
from smr_sim.pwr.physics.state import CORE, PROCESS_FAULTS, RATED_MW, SETPOINTS, Record, clamp

STOPS = (
    "the pressurizer is empty",
    "the pressurizer is full of water",
    "the core boils in bulk",
    "a temperature is outside the water tables",
    "the power is above three times rated",
)
_STUCK, _SLOW = KINDS.index("actuator_stuck"), KINDS.index("actuator_slow")
_ACCIDENT_COUNT, _PROCESS_COUNT = len(ACCIDENTS), len(PROCESS_FAULTS)


@njit
def _apply_faults(s: Record, faults: np.ndarray) -> None:
    """Set each process fault's size and each actuator's freedom, and note the first accident."""
    s.fault[:], s.freedom[:] = 0.0, 1.0
    for fault in faults:
        size = strength(fault, s.time_s)
        if size and fault.kind < _PROCESS_COUNT:
            s.fault[fault.kind] = max(s.fault[fault.kind], size)
            if fault.kind < _ACCIDENT_COUNT and not s.accident:
                s.accident = fault.kind + 1
        elif size and fault.kind in (_STUCK, _SLOW):
            s.freedom[fault.target] *= 0.0 if fault.kind == _STUCK else 1 / (1 + 19 * size)
    if s.accident and not (s.tripped or s.fault[int(s.accident) - 1]):
        s.accident = 0.0


@njit
def _stop_code(s: Record) -> int:
    """The place in `STOPS`, counted from 1, of why the model no longer holds. 0 while it does."""
    outside = (
        s.level_pct < 0.5,
        s.level_pct > 97.5,
        s.node_c[CORE] > s.pressurizer.temp_c + 5,
        not (s.node_c.min() > water.LOWEST_C and s.pressurizer.temp_c < water.HIGHEST_C),
        not s.neutrons < 3,
    )
    for index, broken in enumerate(outside):
        if broken:
            return index + 1
    return 0


@njit
def _step(s: Record, faults: np.ndarray, step_s: float) -> None:
    _apply_faults(s, faults)
    protect(s, step_s)
    regulate(s, step_s)
    advance_core(s, step_s)
    advance_secondary(s, step_s)
    advance_primary(s, step_s)
    s.time_s = round((s.time_s + step_s) * 1e6) / 1e6
    advance_room(s, s.thermal_mw / RATED_MW, step_s)
    follow_trends(s, step_s)
    sense(s, step_s)
    s.stop = _stop_code(s)


def _compile(sources: str) -> Callable[..., int]:
    """The compiled loop. `sources` is a digest of all the files that it is compiled from.

    numba's cache notices edits to this file only, but its key also covers a closure's values. So the loop
    refers to `sources`, and is compiled again when any of those files changes.
    """

    @cached_njit
    def run_rows(
        state: np.ndarray,
        faults: np.ndarray,
        sensor_faults: np.ndarray,
        ramps: np.ndarray,
        step_s: float,
        steps_a_row: int,
        rows: np.ndarray,
    ) -> int:
        """Fill rows of readings, true values, set points and the label. Returns how many.

        Each row of `ramps` holds its start time, then each set point's goal, then each one's rate.
        """
        s, ramp = state[0], 0
        channels = len(s.true) if sources else 0  # this puts `sources` in the closure
        for row in range(len(rows)):
            for _ in range(steps_a_row):
                while ramp < len(ramps) and ramps[ramp, 0] <= s.time_s:
                    ramp += 1
                for index in range(SETPOINTS if ramp else 0):
                    goal, reach = ramps[ramp - 1, 1 + index], ramps[ramp - 1, 1 + SETPOINTS + index] * step_s
                    s.demand[index] = clamp(goal, s.demand[index] - reach, s.demand[index] + reach)
                _step(s, faults, step_s)
                if s.stop:
                    return row
            read(s.instruments, sensor_faults, s.noise_key, s.time_s, rows[row])
            rows[row, channels : 2 * channels] = s.true
            rows[row, 2 * channels : -1] = s.demand
            rows[row, -1] = label_of(s)
        return len(rows)

    return run_rows


_SOURCES = [
    *sorted(Path(__file__).parent.glob("*.py")),
    Path(instruments.__file__),
    Path(decay_heat.__file__),
]
run_rows = _compile(hashlib.sha256(b"".join(map(Path.read_bytes, _SOURCES))).hexdigest())
