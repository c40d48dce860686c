"""The 38 instruments: lag, calibration error, noise, range, and their faults."""

import math
from statistics import NormalDist

import numpy as np
from numba import njit

from smr_sim.faults import KINDS
from smr_sim.faults import strength as fault_strength
from smr_sim.pwr.physics.protection import DPM_PER_S
from smr_sim.pwr.physics.state import CHANNELS, CORE, LOWER_PLENUM, UPPER_RISER, Record, clamp, lag

_BIAS, _DRIFT, _STUCK, _NOISY, _SPIKE, _DROPOUT = (
    KINDS.index(f"sensor_{name}") for name in ("bias", "drift", "stuck", "noisy", "spike", "dropout")
)
_NORMAL = np.array([NormalDist().inv_cdf((index + 0.5) / 16384) for index in range(16384)])
_BYPASS_SHARE = 0.07
_SPIKES_PER_S = 0.1
_TICK_S = 0.1


@njit
def sense(s: Record, step_s: float) -> None:
    """In the order of the plant file."""
    inlet_c = s.node_c[LOWER_PLENUM]
    log_power = math.log10(s.neutrons)
    true = (
        100 * s.neutrons,
        log_power + 2,
        min(log_power + 10.5, 6.0),
        s.log_rate_per_s * DPM_PER_S,
        100 * s.control_bank,
        100 * s.shutdown_bank,
        s.boron_ppm,
        inlet_c + (s.node_c[CORE] - inlet_c) / (1 - _BYPASS_SHARE),
        s.node_c[UPPER_RISER],
        inlet_c,
        s.average_c,
        s.flow_kg_s,
        s.pressure_mpa,
        s.level_pct,
        s.pressurizer.temp_c,
        s.heater_kw,
        s.spray_kg_s,
        s.charging_kg_s,
        s.letdown_kg_s,
        s.auxiliary_mw,
        s.steam_mpa,
        s.steam_c,
        s.steam_kg_s,
        s.feed_kg_s,
        s.feed_c,
        100 * min(s.wetted, 1.0),
        100 * s.turbine_valve,
        100 * s.bypass_valve,
        s.speed_rpm,
        s.electric_mw,
        s.breaker,
        math.log10(s.steam_dose),
        s.containment_kpa,
        math.log10(s.containment_dose),
        s.isolated,
        s.room_c,
        s.outdoor_c,
        s.tripped,
    )
    for index in range(CHANNELS):
        s.true[index] = true[index]
        s.lagged[index] = lag(s.lagged[index], true[index], step_s, s.lag_s[index])


@njit(inline="always")
def _random_bits(seed: int, tick: int, stream: int) -> int:
    """SplitMix64 of the time and the channel, so noise does not depend on the step or on who reads."""
    x = np.uint64(seed) + np.uint64(tick * 256 + stream) * np.uint64(0x9E3779B97F4A7C15)
    x = (x ^ (x >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.int64((x ^ (x >> np.uint64(31))) >> np.uint64(50))  # type: ignore[return-value]


strength = njit(fault_strength)


@njit
def _is_stuck(faults: np.ndarray, channel: int, time_s: float) -> bool:
    stuck = False
    for fault in faults:
        stuck |= fault.kind == _STUCK and fault.target == channel and strength(fault, time_s) > 0
    return stuck


@njit
def read(s: Record, faults: np.ndarray, values: np.ndarray) -> None:
    tick = round(s.time_s / _TICK_S)
    for index in range(CHANNELS):
        noise = s.noise[index] * _NORMAL[_random_bits(s.seed, tick, index)]
        values[index] = s.gain[index] * s.lagged[index] + s.offset[index] + noise
    for fault in faults:
        size, index = strength(fault, s.time_s), fault.target
        if fault.kind == _STUCK and not _is_stuck(faults, index, s.time_s):
            s.stuck_at[index] = math.nan
        if not size:
            continue
        if fault.kind == _BIAS:
            values[index] += size
        elif fault.kind == _DRIFT:
            values[index] += size * (s.time_s - fault.onset_s) / 3600
        elif fault.kind == _NOISY:
            values[index] += size * _NORMAL[_random_bits(s.seed, tick, CHANNELS + index)]
        elif fault.kind == _SPIKE:
            spiking = (
                _random_bits(s.seed, tick, 2 * CHANNELS + index) < len(_NORMAL) * _SPIKES_PER_S * _TICK_S
            )
            values[index] += size * spiking
        elif fault.kind == _STUCK:
            s.stuck_at[index] = values[index] if math.isnan(s.stuck_at[index]) else s.stuck_at[index]
            values[index] = s.stuck_at[index]
        elif fault.kind == _DROPOUT:
            values[index] = math.nan
    for index in range(CHANNELS):
        if not math.isnan(values[index]):
            values[index] = clamp(values[index], s.low[index], s.high[index])
