"""Retraining on a simulated season in which instruments drift and the steam generator fouls."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from smr_edge.bundles.bundle import Bundle
from smr_edge.diagnosis.recognition.classifier import ConditionClassifier
from smr_edge.tables.table import Table
from smr_sim.faults import Fault
from smr_sim.missions import Mission, accident_mission, random_mission
from smr_sim.pwr.faults import ACCIDENTS
from smr_training.classifier.evaluation import try_out
from smr_training.classifier.history import read_history, suspect_notes
from smr_training.classifier.report import percent
from smr_training.classifier.retraining import LATER_SHARE, retrain
from smr_training.classifier.runs import ColumnRoles, LabelledRuns
from smr_training.dataset import SEEDS_PER_SET, delayed, simulate
from smr_training.report import Grid
from smr_training.shipped.classifier import plant_runs

_DAYS, _RECORDED_S, _DAY_S = 90, 1800, 86_400.0
# By the end of the season, in each channel's unit.
_DRIFTS = {
    "feedwater_flow_kg_s": 4.0,
    "steam_flow_kg_s": -2.0,
    "neutron_power_pct": -2.0,
    "hot_leg_temp_c": 2.0,
    "boron_ppm": -150.0,
    "containment_pressure_kpa": 3.0,
    "containment_dose_log_usv_h": 0.5,
    "steam_line_dose_log_usv_h": 0.4,
}
_FOULING = 0.8
_FAILED_SENSOR, _FAILS_ON_DAY = "pressurizer_level_pct", 40
_ACCIDENT_RUNS = 5


def _aged(mission: Mission, plant: int, day: int, lead_s: int) -> Mission:
    """The mission's manoeuvres on the season's one plant, as it is on that day, after a steady lead."""
    mission = delayed(mission, lead_s)
    faults = [
        Fault(kind="sensor_bias", target=name, severity=end * day / _DAYS) for name, end in _DRIFTS.items()
    ]
    faults.append(Fault(kind="fouling", severity=min(1, _FOULING * day / _DAYS)))
    if day == _FAILS_ON_DAY:
        faults.append(Fault(kind="sensor_dropout", target=_FAILED_SENSOR, onset_s=lead_s + 600))
    return replace(mission, seed=plant, faults=(*mission.faults, *faults))


def _season(plant: int) -> tuple[Table, Table]:
    """Half an hour of each day as an export, and the simulator's labels as intervals.

    The days that judge the candidate have a lead, so that they share no noise with those that train it.
    """
    leads_s = {day: _RECORDED_S * (day > round((1 - LATER_SHARE) * _DAYS)) for day in range(1, _DAYS + 1)}
    days = [_aged(random_mission(plant + day, _RECORDED_S), plant, day, leads_s[day]) for day in leads_s]
    runs = list(simulate(days, jobs=1))
    names = [name for name in runs[0] if name != "run"]
    columns = {name: np.concatenate([run[name][-_RECORDED_S:] for run in runs]) for name in names}
    columns["time_s"] += np.repeat(_DAY_S * np.arange(_DAYS), _RECORDED_S)
    labels, times_s = columns.pop("label"), columns["time_s"]
    firsts = np.flatnonzero(np.r_[True, labels[1:] != labels[:-1]])
    spans = {
        "start": times_s[firsts],
        "end": np.r_[times_s[firsts[1:]], times_s[-1] + 1],
        "label": labels[firsts],
    }
    return Table("the season", columns), Table("its labels", spans)


def _on_the_last_day(planned: Sequence[Mission], plant: int, model: Bundle) -> LabelledRuns:
    lead_s = 2 * _RECORDED_S
    data = plant_runs([_aged(each, plant, _DAYS, lead_s) for each in planned], channels=model.input_names)
    return data.of_runs([rows[lead_s:] for rows in data.runs])


def measure(current: Bundle, seed: int) -> Iterator[str]:
    """Retrain a classifier on a simulated season, and yield lines that compare it with the current one."""
    plant = SEEDS_PER_SET * seed + 1
    data, left_out = read_history(current, *_season(plant), ColumnRoles())
    yield from suspect_notes(left_out)
    result = retrain(current, data)
    yield result.grid().as_text()
    yield f"{result.changes} It is {'refused' if result.regressions else 'accepted'}.\n"

    fresh = iter(range(plant + 1000, plant + 2000))
    normal = [random_mission(next(fresh), _RECORDED_S) for _ in range(30)]
    accidents = [accident_mission(next(fresh), kind, 180, 60) for kind in ACCIDENTS * _ACCIDENT_RUNS]
    normal_runs, accident_runs = (_on_the_last_day(part, plant, current) for part in (normal, accidents))
    rows = []
    for name, bundle in (("Current", current), ("Candidate", result.candidate)):
        calm, troubled = (
            try_out(ConditionClassifier.of(bundle), runs) for runs in (normal_runs, accident_runs)
        )
        named = troubled.right & ~accident_runs.is_healthy
        count = sum(bool(named[run].any()) for run in accident_runs.runs)
        shares = (calm.accuracy, calm.unknown_share, calm.false_fault_share)
        rows.append([name, *map(percent, shares), f"{count} of {len(accidents)}"])
    yield "New runs on the season's last day:"
    yield Grid(["", "Normal rows right", "Unknown", "Called an accident", "Accidents named"], rows).as_text()
