"""Brings a controller state that an earlier release saved up to the present version."""

import copy

from smr_edge.core.errors import InputError
from smr_edge.core.findings import State

STATE_VERSION = 2


def migrated(state: State) -> State:
    """A copy of the state in the present version."""
    version = state.get("version")
    if version not in (1, STATE_VERSION):
        raise InputError(f"the controller's state has version {version}, not {STATE_VERSION}")
    state = copy.deepcopy(state)
    return _from_version_1(state) if version == 1 else state


def _from_version_1(state: State) -> State:
    """Version 1 kept no record of who set the target, so the start permit begins where the plant is found."""
    stages = state["stages"]
    for verdict in stages.get("detection", {}).get("verdicts", ()):
        verdict += [verdict[1], True]  # any channel that it named may be the one that failed
    if "recognition" in stages:
        stages["recognition"]["answer"].append([])
    if "symptoms" in stages:
        stages["symptoms"]["_unknown"] = [False] * len(stages["symptoms"]["_lasted_s"])
    return state | {"version": STATE_VERSION, "permit": None, "corroboration": {}}
