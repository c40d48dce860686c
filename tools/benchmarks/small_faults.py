"""Faults that grow steadily in a manoeuvring plant: at what size are they found, and who is blamed?

The balances run as shipped, and as fitted to the plant's own healthy history. Fixed limits come from
that history: its envelope on the grid, widened by a share of the instrument's span.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import count, islice
from typing import NamedTuple

import numpy as np

from benchmarks.healthy_detectors import watch
from smr_edge.config.controller import Config, load_config
from smr_edge.core.findings import Anomaly
from smr_edge.core.frame import Flags, Floats
from smr_edge.core.text import aligned
from smr_sim.faults import Fault
from smr_sim.missions import Mission, random_mission, record_mission
from smr_training.anomaly.balances import fit_balances, with_fit
from smr_training.anomaly.preparation import Prepared
from smr_training.dataset import delayed

ONSET_S, GROWTH_S = 1200, 9600
HISTORY_RUNS, HISTORY_S = 32, 7200
CONTROL_RUNS = 8
MARGIN = 1.5
USUAL_SHARE = 0.05  # of the span, between the envelope and a usual alarm limit
TIGHT_SIGMAS = 3.0  # of the noise, between the envelope and the tightest limit
DRIFT_SHARE = 0.25  # of the span, by the end
ON_GRID = ("power_30", "half_power", "power_75", "full_power")

# The severity that each reaches, its size then, and the balances that it truly breaks.
PROCESS = {
    "coolant_leak": (0.01, 0.05, "kg/s", ("mass", "containment_activity", "containment_pressure")),
    "tube_rupture": (0.0125, 0.05, "kg/s", ("mass", "steam_activity", "steam_mass")),
    "steam_line_break": (0.1, 10, "kg/s", ("steam_mass",)),
    "room_steam_leak": (1.0, 0.02, "kg/s", ("room_heating",)),
    "fouling": (1.0, 30, "%", ("heat_transfer",)),
}
DRIFTING = (
    *("neutron_power_pct", "wide_range_log_pct", "control_bank_pct", "core_exit_temp_c", "hot_leg_temp_c"),
    *("cold_leg_temp_c", "average_temp_c", "primary_flow_kg_s"),
    *("primary_pressure_mpa", "pressurizer_level_pct"),
    *("pressurizer_temp_c", "charging_flow_kg_s", "letdown_flow_kg_s", "steam_pressure_mpa", "steam_temp_c"),
    *("steam_flow_kg_s", "feedwater_flow_kg_s", "feedwater_temp_c", "steam_generator_level_pct"),
    *("turbine_valve_pct", "electric_power_mw", "room_temp_c"),
)
CASES = (*PROCESS, *DRIFTING)


class Watched(NamedTuple):
    """Sizes are shares of a fault's final size, one for each case; infinity if it was not found."""

    sizes: Floats
    events: list[tuple[str, Anomaly]]  # the case, and the event as it was first raised
    false_events: int


class Trial(NamedTuple):
    shipped: Watched
    fitted: Watched
    usual: Floats
    tight: Floats


def _history(plant: int) -> list[Floats]:
    """Later hours than those of the faults, because a plant's noise is a function of time."""
    runs = []
    for run in range(HISTORY_RUNS):
        mission = random_mission(1000 * plant + run, HISTORY_S, initial=ON_GRID[run % len(ON_GRID)])
        lead_s = ONSET_S + GROWTH_S + 300 * run
        runs.append(record_mission(delayed(replace(mission, seed=plant), lead_s)).values[lead_s:].copy())
    return runs


def _on_the_grid(plant: int) -> Iterator[Mission]:
    for run in count(HISTORY_RUNS):
        mission = random_mission(1000 * plant + run, ONSET_S + GROWTH_S, initial=ON_GRID[run % len(ON_GRID)])
        if (mission.ramps[:, 1] >= 20).all():
            yield replace(mission, seed=plant)


def _fault(case: str, config: Config, sign: int) -> Fault:
    if case in PROCESS:
        return Fault(kind=case, onset_s=ONSET_S, severity=PROCESS[case][0], ramp_s=GROWTH_S)
    channel = config.plant.channels[config.plant.channel_index[case]]
    per_hour = sign * DRIFT_SHARE * (channel.high - channel.low) * 3600 / GROWTH_S
    return Fault(kind="sensor_drift", onset_s=ONSET_S, severity=per_hour, target=case)


def _size(time_s: Floats) -> Floats:
    return (time_s - ONSET_S) / GROWTH_S


def _watch(config: Config, values: Floats) -> Watched:
    found_s, events, false_events = np.full(len(CASES), np.inf), [], 0
    before: Flags = np.zeros((), bool)
    times_s = np.arange(1.0, len(values) + 1)
    for time_s, (_, detector) in zip(times_s, watch(config, times_s, values, 1.0), strict=True):
        for source, run in np.argwhere(detector.alarms.active & ~before).tolist():
            if run >= len(CASES) or time_s <= ONSET_S:
                false_events += 1
            else:
                found_s[run] = min(found_s[run], time_s)
                events += [
                    (CASES[run], e) for e in detector.anomalies(run) if e.source == detector.sources[source]
                ]
        before = detector.alarms.active
    return Watched(_size(found_s), events, false_events)


def _fixed_limits(healthy: Floats, values: Floats, room: Floats) -> Floats:
    outside = ((values < healthy.min(axis=0) - room) | (values > healthy.max(axis=0) + room)).any(axis=2)
    after = outside[ONSET_S:, : len(CASES)]
    return np.where(after.any(axis=0), (after.argmax(axis=0) + 1) / GROWTH_S, np.inf)


def try_plant(plant: int) -> Trial:
    config, history = load_config(None), _history(plant)
    faults = [(_fault(case, config, (-1) ** (plant + index)),) for index, case in enumerate(CASES)]
    missions = list(islice(_on_the_grid(plant), len(CASES) + CONTROL_RUNS))
    twins = [record_mission(mission).values.copy() for mission in missions]
    faulty = [
        record_mission(replace(mission, faults=each)).values
        for mission, each in zip(missions, faults, strict=False)
    ]
    values = np.stack([*faulty, *twins[len(CASES) :]], axis=1)

    names = list(config.plant.channel_index)
    own = Prepared(names, 1.0, history, runs=list(map(str, range(HISTORY_RUNS))))
    diagnosis = with_fit(config.diagnosis, fit_balances(own, config.diagnosis, MARGIN))
    healthy = np.vstack([*history, *twins])  # so that fixed limits never alarm without the fault
    healthy = healthy[
        (healthy[:, names.index("grid_breaker")] > 0) & (healthy[:, names.index("neutron_power_pct")] > 18)
    ]
    spans, noise = np.array(
        [(channel.high - channel.low, channel.noise) for channel in config.plant.channels]
    ).T
    return Trial(
        _watch(config, values),
        _watch(config.model_copy(update={"diagnosis": diagnosis}), values),
        _fixed_limits(healthy, values, USUAL_SHARE * spans),
        _fixed_limits(healthy, values, TIGHT_SIGMAS * noise),
    )


def _blame(events: Sequence[tuple[str, Anomaly]]) -> str:
    named = np.array(
        [e.source in PROCESS[case][3] if case in PROCESS else e.channels[0] == case for case, e in events]
    )
    kind = np.array([(event.blame == "process") == (case in PROCESS) for case, event in events])
    among = named | [case in event.channels for case, event in events]
    return (
        f"of {len(events)} events, {named.mean():.1%} have the right balance or first channel "
        f"({among.mean():.1%} among their three), and {kind.mean():.1%} tell sensor from process"
    )


def _size_table(sizes: Mapping[str, Floats]) -> str:
    plant, rows = load_config(None).plant, [["median size when found", *sizes]]
    for index, case in enumerate(CASES):
        if case in PROCESS:
            final, unit = PROCESS[case][1:3]
        else:
            channel = plant.channels[plant.channel_index[case]]
            final, unit = DRIFT_SHARE * (channel.high - channel.low), channel.unit
        medians = (np.median(each[:, index]) for each in sizes.values())
        cells = (f"{final * size:.3g}" if np.isfinite(size) else f">{final:.3g}" for size in medians)
        rows.append([f"{case}, {unit}", *cells])
    return aligned(rows)


def summary(trials: Sequence[Trial]) -> Iterator[str]:
    sizes = {
        "shipped": np.array([trial.shipped.sizes for trial in trials]),
        "fitted": np.array([trial.fitted.sizes for trial in trials]),
        "usual": np.array([trial.usual for trial in trials]),
        "tight": np.array([trial.tight for trial in trials]),
    }
    yield _size_table(sizes)
    hours = len(trials) * (CONTROL_RUNS * (ONSET_S + GROWTH_S) + len(CASES) * ONSET_S) / 3600
    for name in ("shipped", "fitted"):
        watched: list[Watched] = [getattr(trial, name) for trial in trials]
        false_events = sum(each.false_events for each in watched)
        yield f"{name}: {false_events} false events in {hours:.0f} healthy hours"
        for limits in ("usual", "tight"):
            # A fault that the limits never found counts at its final size, which understates the gain.
            gains = np.median(np.minimum(sizes[limits], 1.0) / sizes[name], axis=0)
            yield (
                f"  against {limits} limits: found {np.median(gains):.1f} times smaller in the median case, "
                f"and 5 times or more in {np.sum(gains >= 5)} of {len(CASES)}"
            )
        yield f"  {_blame([event for each in watched for event in each.events])}"
