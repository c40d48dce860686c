"""The instruments of any plant: calibration error, noise, range, and sensor faults.

They are one table of numbers with a column for each channel, so that compiled physics can read them too.
"""

import math
from statistics import NormalDist

import numpy as np
from numba import njit

from smr_edge.config.plant import PlantConfig
from smr_edge.core.frame import Floats
from smr_sim import faults
from smr_sim.compiling import cached_njit

# The table's rows. SENSED is the value at the sensor, which the plant fills in.
TABLE_ROWS = 7
SENSED, GAIN, OFFSET, NOISE, LOW, HIGH, STUCK_AT = range(TABLE_ROWS)

_BIAS, _DRIFT, _STUCK, _NOISY, _SPIKE, _DROPOUT = (
    faults.SENSOR_FAULTS.index(f"sensor_{name}")
    for name in ("bias", "drift", "stuck", "noisy", "spike", "dropout")
)
_NORMAL = np.array([NormalDist().inv_cdf((index + 0.5) / 16384) for index in range(16384)])
_SPIKES_PER_S = 0.1
_TICK_S = 0.1  # the noise takes a new value this often
_LEAST_STREAMS = 256  # random numbers set aside for each tick

strength = njit(faults.strength)


def calibrated_table(plant: PlantConfig, seed: int) -> Floats:
    """Instruments that are each off by up to twice their `uncertainty`. Those of seed 0 are exact."""
    errors = np.random.default_rng([seed, 3]).normal(size=len(plant.channels)).clip(-2, 2) * bool(seed)
    table = np.zeros((TABLE_ROWS, len(plant.channels)))
    table[GAIN], table[STUCK_AT] = 1.0, math.nan
    for index, channel in enumerate(plant.channels):
        table[LOW, index], table[HIGH, index] = channel.low, channel.high
        if not channel.discrete:
            table[OFFSET, index], table[NOISE, index] = errors[index] * channel.uncertainty, channel.noise
    return table


def noise_key(seed: int) -> int:
    """The number from which all the noise of the plant of this seed follows."""
    return int(np.random.default_rng([seed, 2]).integers(2**63))


@njit(inline="always")
def _random_index(key: int, counter: int) -> int:
    """SplitMix64, cut to an index into `_NORMAL`. So noise does not depend on the step or on who reads."""
    x = np.uint64(key) + np.uint64(counter) * np.uint64(0x9E3779B97F4A7C15)
    x = (x ^ (x >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.int64((x ^ (x >> np.uint64(31))) >> np.uint64(50))  # type: ignore[return-value]


@njit
def _is_stuck(sensor_faults: np.ndarray, channel: int, time_s: float) -> bool:
    stuck = False
    for fault in sensor_faults:
        stuck |= fault.kind == _STUCK and fault.target == channel and strength(fault, time_s) > 0
    return stuck


@cached_njit
def read(table: Floats, sensor_faults: np.ndarray, key: int, time_s: float, values: Floats) -> None:
    """Put what each instrument shows at the start of `values`. One that has dropped out shows NaN."""
    channels = table.shape[1]
    # Each channel has three random streams: its own noise, a fault's noise, and a fault's spikes.
    noise_stream = round(time_s / _TICK_S) * max(_LEAST_STREAMS, 3 * channels)
    fault_stream, spike_stream = noise_stream + channels, noise_stream + 2 * channels
    for index in range(channels):
        noise = table[NOISE, index] * _NORMAL[_random_index(key, noise_stream + index)]
        values[index] = table[GAIN, index] * table[SENSED, index] + table[OFFSET, index] + noise
    for fault in sensor_faults:
        size, index = strength(fault, time_s), fault.target
        if fault.kind == _STUCK and not _is_stuck(sensor_faults, index, time_s):
            table[STUCK_AT, index] = math.nan
        if not size:
            continue
        if fault.kind == _BIAS:
            values[index] += size
        elif fault.kind == _DRIFT:
            values[index] += size * (time_s - fault.onset_s) / 3600
        elif fault.kind == _NOISY:
            values[index] += size * _NORMAL[_random_index(key, fault_stream + index)]
        elif fault.kind == _SPIKE:
            if _random_index(key, spike_stream + index) < len(_NORMAL) * _SPIKES_PER_S * _TICK_S:
                values[index] += size
        elif fault.kind == _STUCK:
            if math.isnan(table[STUCK_AT, index]):
                table[STUCK_AT, index] = values[index]
            values[index] = table[STUCK_AT, index]
        elif fault.kind == _DROPOUT:
            values[index] = math.nan
    for index in range(channels):
        if not math.isnan(values[index]):
            values[index] = min(max(values[index], table[LOW, index]), table[HIGH, index])
