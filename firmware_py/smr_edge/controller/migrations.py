"""Brings a controller state that an earlier release saved up to the present version."""

import copy
import math
from typing import Any

from smr_edge.core.errors import InputError
from smr_edge.core.state import Snapshot

STATE_VERSION = 2

# Version 1 stored the diagnosis under its attributes' names. The other keys only lose a leading underscore.
_RENAMED_SINCE_1 = {"_ticker": "timer", "_tickers": "timers", "alarms": "latches"}


def migrated(snapshot: Snapshot) -> Snapshot:
    """A copy of the snapshot in the present version."""
    version = snapshot.get("version")
    if version not in (1, STATE_VERSION):
        raise InputError(f"the controller's state has version {version}, not {STATE_VERSION}")
    snapshot = copy.deepcopy(snapshot)
    return _from_version_1(snapshot) if version == 1 else snapshot


def _from_version_1(old: Snapshot) -> Snapshot:
    """Releases 0.1.0 and 0.2.0 wrote version 1."""
    stages = {name: _STAGE_FROM_1[name](state) for name, state in old["stages"].items() if state}
    stages["limits"] = {"broken": old["broken_limits"]}
    return {
        "version": 2,
        "cycle": old["cycle"],
        "time_s": old["time_s"],
        "pipeline": {"stages": stages, "failures": old["failures"]},
        "supervisor": _supervisor_from_1(old["supervisor"]),
        "pair": None,
        "output": {
            "handover": {"state": old["handover"]},
            # Nothing recorded who set the target, so the start permit begins where the plant is found.
            "permit": None,
            "guard": {"state": old["guard"]},
            "in_control": old["in_control"],
            "objection": old["objection"],
        },
    }


def _supervisor_from_1(old: Snapshot) -> Snapshot:
    sequencer = None
    if pilot := old["pilot"]:
        pilot["memory"]["under_way_s"] = pilot["memory"].pop("flown_s")
        router = {"blocks": pilot["blocks"], "planner": pilot["planner"]}
        sequencer = {"state": pilot["memory"], "router": router}
    return {
        "state": old["memory"],
        "alarms": {"records": old["alarms"]},
        "corroboration": None,
        "dispatcher": None,
        "sequencer": sequencer,
    }


def _with_new_keys(old: Any) -> Any:
    if isinstance(old, dict):
        return {_RENAMED_SINCE_1.get(key, key.lstrip("_")): _with_new_keys(item) for key, item in old.items()}
    return [_with_new_keys(item) for item in old] if isinstance(old, list) else old


def _validation_from_1(old: Snapshot) -> Snapshot:
    return {"validator": _with_new_keys(old)}


def _detection_from_1(old: Snapshot) -> Snapshot:
    # Any channel that a verdict named may be the one that failed, so all of them are its suspects.
    verdicts = [[place, [channels, sensor, channels, True]] for place, channels, sensor in old["verdicts"]]
    detector = _with_new_keys(old) | {"verdicts": verdicts}
    detector["balances"]["offsets"] = None
    return {"detector": detector}


def _recognition_from_1(old: Snapshot) -> Snapshot:
    streams = old["memory"]
    streams["smoother"] = {key: streams.pop(key) for key in ("means", "weights", "ages_s")}
    last_s = math.nan if old["last_s"] is None else old["last_s"]
    return {"recogniser": {"timer": {"last_s": last_s}, "answer": old["answer"], "streams": streams}}


def _margins_from_1(old: Snapshot) -> Snapshot:
    unit_field, time_field = 1, 6  # of a stored margin
    last_s = old["margins"][0][time_field] if old["margins"] else math.nan
    # A margin without a unit was the heat flux ratio. None named the estimates that it rested on.
    margins = [[*margin, (), "at_most" if margin[unit_field] else "at_least"] for margin in old["margins"]]
    water_core = {"history": old["history"], "outlook": old["outlook"]} if old["history"] else None
    monitor = {"timer": {"last_s": last_s}, "margins": margins, "water_core": water_core, "custom": {}}
    return {"monitor": monitor}


def _symptoms_from_1(old: Snapshot) -> Snapshot:
    return {"symptoms": _with_new_keys(old) | {"unknown": [False] * len(old["_lasted_s"])}}


_STAGE_FROM_1 = {
    "validation": _validation_from_1,
    "detection": _detection_from_1,
    "recognition": _recognition_from_1,
    "margins": _margins_from_1,
    "symptoms": _symptoms_from_1,
}
