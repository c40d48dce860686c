"""The operating condition, by rules on the true state."""

from numba import njit

from smr_sim.pwr.faults import ACCIDENTS
from smr_sim.pwr.physics.state import REACTOR, SYNCHRONOUS_RPM, Record, lag

CONDITIONS = (
    "shutdown",
    "startup",
    "hot_standby",
    "self_sustaining",
    "low_power",
    "power_transition",
    "power_operation",
)
LABELS = CONDITIONS + ACCIDENTS
SHUTDOWN, STARTUP, HOT_STANDBY, SELF_SUSTAINING, LOW_POWER, POWER_TRANSITION, POWER_OPERATION = range(7)
_NORMAL_COUNT = len(CONDITIONS)
_TREND_S = 30.0
# Each pair is the threshold at which a flag is set, and the lower one at which it is cleared.
_RAMPING_PCT_S, _RESTING_PCT_S = 0.006, 0.003
_HEATING_MW, _NOT_HEATING_MW = 1.0, 0.5
# As shares of rated power.
_LOW_POWER_BELOW = 0.4
_STARTUP_BELOW = 0.005


@njit
def follow_trends(s: Record, step_s: float) -> None:
    """Update the flags that say whether the power is ramping and the start-up heater is on."""
    s.trend_pct = lag(s.trend_pct, 100 * s.neutrons, step_s, _TREND_S)
    rate_pct_s = abs(100 * s.neutrons - s.trend_pct) / _TREND_S
    s.ramping = rate_pct_s > (_RESTING_PCT_S if s.ramping else _RAMPING_PCT_S)
    s.heating = s.auxiliary_mw > (_NOT_HEATING_MW if s.heating else _HEATING_MW)


@njit
def label_of(s: Record) -> int:
    """The place in `LABELS` of the accident that acts, or else of the operating condition."""
    if s.accident:
        return _NORMAL_COUNT + int(s.accident) - 1
    if s.tripped or not s.demand[REACTOR]:
        return STARTUP if s.heating and not s.shutdown_bank else SHUTDOWN
    if s.breaker:
        if s.ramping:
            return POWER_TRANSITION
        return LOW_POWER if s.neutrons < _LOW_POWER_BELOW else POWER_OPERATION
    if s.speed_rpm > 0.99 * SYNCHRONOUS_RPM:
        return SELF_SUSTAINING
    return STARTUP if s.neutrons < _STARTUP_BELOW else HOT_STANDBY
