"""The equipment room alone, hour by hour, for studies that span years."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numba import njit

from smr_edge.core.frame import Floats
from smr_sim.pwr.initial import initial_state
from smr_sim.pwr.physics.room import advance_room
from smr_sim.pwr.physics.state import ROOM_LEAK
from smr_sim.pwr.reference import reference_graph, reference_plant

_STEP_S = 300.0


class RoomHistory(NamedTuple):
    """What the instruments show at the end of each hour."""

    time_s: Floats
    outdoor_temp_c: Floats
    neutron_power_pct: Floats
    room_temp_c: Floats


@njit
def _follow(state: np.ndarray, power_pct: Floats, leak: Floats) -> Floats:
    s, shown = state[0], np.empty((3, len(power_pct)))
    for hour in range(len(power_pct)):
        s.fault[ROOM_LEAK] = leak[hour]
        for _ in range(round(3600 / _STEP_S)):
            s.time_s += _STEP_S
            advance_room(s, power_pct[hour] / 100, _STEP_S)
        shown[:, hour] = s.outdoor_c, power_pct[hour], s.room_c
    return shown


def room_history(
    seed: int, power_pct: Sequence[float] | Floats, leak: Sequence[float] | Floats
) -> RoomHistory:
    """`leak` is the severity of a room_steam_leak in each hour. A surveillance test is a short one."""
    config = reference_plant()
    setpoints = list(reference_graph().nodes["full_power"].setpoints.values())
    state = initial_state(config, setpoints, seed, {})
    shown = _follow(state, np.asarray(power_pct, float), np.asarray(leak, float))
    noise = [[config.channels[config.channel_index[name]].noise] for name in RoomHistory._fields[1:]]
    shown += np.random.default_rng([seed, 6]).normal(0, noise, shown.shape)
    return RoomHistory(3600.0 * np.arange(1, shown.shape[1] + 1), *shown)
