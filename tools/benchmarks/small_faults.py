"""Faults that grow steadily in a manoeuvring plant: at what size are they found, and who is blamed?

The balances and the learned estimates each run as shipped, and as fitted to the plant's own healthy history.
Fixed limits come from that history: its envelope on the grid, widened by a share of the instrument's span.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import count, islice
from typing import NamedTuple

import numpy as np

from benchmarks.event_logs import Log, both_log, learned_log, onsets, physical_logs
from smr_edge.bundles.bundle import Bundle, load_bundle
from smr_edge.config.controller import Config, load_config
from smr_edge.config.loading import shipped
from smr_edge.core.findings import Anomaly
from smr_edge.core.frame import Floats
from smr_edge.core.text import aligned
from smr_sim.faults import Fault
from smr_sim.missions import Mission, random_mission, record_mission
from smr_training.anomaly.balances import fit_balances, with_fit
from smr_training.anomaly.preparation import Prepared
from smr_training.dataset import delayed
from smr_training.estimates.training import Options, train_estimates

ONSET_S, GROWTH_S = 1200, 9600
HISTORY_RUNS, HISTORY_S = 32, 7200
CONTROL_RUNS = 16  # healthy, and free to leave the grid
LOST_SENSORS, LOST_AT_S = 3, 600
MARGIN = 1.5
USUAL_SHARE = 0.05  # of the span, between the envelope and a usual alarm limit
TIGHT_SIGMAS = 3.0  # of the noise, between the envelope and the tightest limit
DRIFT_SHARE = 0.25  # of the span, by the end
ON_GRID = ("power_30", "half_power", "power_75", "full_power")

# The severity that each reaches, its size then, and the balances and channels that it truly breaks.
_LEAK = ("mass", "charging_flow_kg_s")
_CONTAINMENT = (
    "containment_activity",
    "containment_dose_log_usv_h",
    "containment_pressure",
    "containment_pressure_kpa",
)
PROCESS = {
    "coolant_leak": (0.01, 0.05, "kg/s", (*_LEAK, *_CONTAINMENT)),
    "tube_rupture": (
        0.0125,
        0.05,
        "kg/s",
        (*_LEAK, "steam_activity", "steam_line_dose_log_usv_h", "steam_mass"),
    ),
    "steam_line_break": (0.1, 10, "kg/s", ("steam_mass", "steam_flow_kg_s", "feedwater_flow_kg_s")),
    "room_steam_leak": (1.0, 0.02, "kg/s", ("room_heating", "room_temp_c")),
    "fouling": (1.0, 30, "%", ("heat_transfer", "steam_generator_level_pct")),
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
    """One way of watching one plant."""

    sizes: Floats  # when each case was found, as a share of its final size; infinity if it was not
    blames: Counter[str]
    false_events: int


class Trial(NamedTuple):
    watched: dict[str, Watched]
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


def _end_s(log: Log) -> float:
    """A fault is watched until it has doubled since it was found, and for at least five minutes."""
    found_s = next((time_s for time_s, _ in onsets(log) if time_s > ONSET_S), np.inf)
    return found_s + max(found_s - ONSET_S, 300)


def _verdict(case: str, anomalies: Sequence[Anomaly]) -> str:
    """`open` means that a drifting sensor is named, but the process is not ruled out."""
    blamed = {each.channels[0] for each in anomalies if each.blame == "sensor"}
    if blamed - {case}:
        return "wrong"
    if blamed or (anomalies and case in PROCESS):
        return "right"
    return "open" if any(case in each.channels for each in anomalies) else "unnamed"


def _names_the_place(case: str, event: Anomaly) -> bool:
    if case not in PROCESS:
        return event.channels[0] == case
    places = PROCESS[case][3]
    return event.source in places or ("estimate" in event.source and event.channels[0] in places)


def _watched(logs: Sequence[Log]) -> Watched:
    """`logs` are those of the cases, and then of the control runs."""
    sizes, blames = np.full(len(CASES), np.inf), Counter[str]()
    for index, (case, log) in enumerate(zip(CASES, logs, strict=False)):
        end_s = _end_s(log)
        events = [(time_s, event) for time_s, event in onsets(log) if ONSET_S < time_s <= end_s]
        if events:
            found_s, first = events[0]
            sizes[index] = (found_s - ONSET_S) / GROWTH_S
            standing = [each for time_s, each in log if found_s <= time_s <= end_s and each]
            blames.update(
                ["found", f"first {_verdict(case, standing[0])}", f"later {_verdict(case, standing[-1])}"]
            )
            blames["placed"] += _names_the_place(case, first)
    healthy_until_s = [ONSET_S] * len(CASES) + [np.inf] * CONTROL_RUNS
    pairs = zip(logs, healthy_until_s, strict=False)
    return Watched(
        sizes, blames, sum(time_s <= until_s for log, until_s in pairs for time_s, _ in onsets(log))
    )


def _with_losses(runs: Sequence[Floats], names: Sequence[str], plant: int) -> list[Floats]:
    """In each run, other sensors die: any of those that drift in some case, but not this run's own."""
    random, changed = np.random.default_rng(plant), []
    for values, case in zip(runs, [*CASES, *[None] * CONTROL_RUNS], strict=True):
        lost = random.choice([name for name in DRIFTING if name != case], LOST_SENSORS, replace=False)
        changed.append(values.copy())
        changed[-1][LOST_AT_S:, [names.index(name) for name in lost]] = np.nan
    return changed


def _own_estimates(names: Sequence[str], history: list[Floats]) -> Bundle:
    """Learned from one plant's healthy history, without the outdoor temperature."""
    columns = [column for column, name in enumerate(names) if name != "outdoor_temp_c"]
    values, runs = [each[:, columns] for each in history], list(map(str, range(len(history))))
    return train_estimates(Prepared([names[column] for column in columns], 1.0, values, runs=runs), Options())


def _all_logs(config: Config, history: list[Floats], runs: list[Floats], plant: int) -> dict[str, list[Log]]:
    names = list(config.plant.channel_index)
    own = Prepared(names, 1.0, history, runs=list(map(str, range(HISTORY_RUNS))))
    diagnosis = with_fit(config.diagnosis, fit_balances(own, config.diagnosis, MARGIN))
    fitted = physical_logs(config.model_copy(update={"diagnosis": diagnosis}), runs)
    fleet, learned = load_bundle(shipped("models", "estimates")), _own_estimates(names, history)
    ends = [_end_s] * len(CASES) + [None] * CONTROL_RUNS
    with_losses = _with_losses(runs, names, plant)
    return {
        "physical, shipped": physical_logs(config, runs),
        "physical, own": fitted,
        "learned, shipped": [learned_log(fleet, *each) for each in zip(runs, ends, strict=True)],
        "learned, own": [learned_log(learned, *each) for each in zip(runs, ends, strict=True)],
        "learned, own, 3 lost": [learned_log(learned, *each) for each in zip(with_losses, ends, strict=True)],
        "both, own": [both_log(learned, *each) for each in zip(runs, fitted, ends, strict=True)],
    }


def _fixed_limits(healthy: Floats, values: Floats, room: Floats) -> Floats:
    outside = ((values < healthy.min(axis=0) - room) | (values > healthy.max(axis=0) + room)).any(axis=2)
    after = outside[ONSET_S:, : len(CASES)]
    return np.where(after.any(axis=0), (after.argmax(axis=0) + 1) / GROWTH_S, np.inf)


def try_plant(plant: int) -> Trial:
    config, history = load_config(None), _history(plant)
    faults = [(_fault(case, config, (-1) ** (plant + index)),) for index, case in enumerate(CASES)]
    missions = list(islice(_on_the_grid(plant), len(CASES)))
    twins = [record_mission(mission).values.copy() for mission in missions]
    runs = [
        record_mission(replace(mission, faults=each)).values.copy()
        for mission, each in zip(missions, faults, strict=True)
    ]
    for run in range(CONTROL_RUNS):
        mission = random_mission(
            1000 * plant + 900 + run, ONSET_S + GROWTH_S, initial=ON_GRID[run % len(ON_GRID)]
        )
        runs.append(record_mission(replace(mission, seed=plant)).values.copy())

    names, values = list(config.plant.channel_index), np.stack(runs[: len(CASES)], axis=1)
    healthy = np.vstack([*history, *twins])  # so that fixed limits never alarm without the fault
    healthy = healthy[
        (healthy[:, names.index("grid_breaker")] > 0) & (healthy[:, names.index("neutron_power_pct")] > 18)
    ]
    spans, noise = np.array(
        [(channel.high - channel.low, channel.noise) for channel in config.plant.channels]
    ).T
    return Trial(
        {name: _watched(logs) for name, logs in _all_logs(config, history, runs, plant).items()},
        _fixed_limits(healthy, values, USUAL_SHARE * spans),
        _fixed_limits(healthy, values, TIGHT_SIGMAS * noise),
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


def _figures(watched: Sequence[Watched], limits: Mapping[str, Floats]) -> dict[str, str]:
    sizes, figures = np.array([each.sizes for each in watched]), {}
    for name, limit_sizes in limits.items():
        # A fault that the limits never found counts at its final size, which understates the gain.
        gains = np.median(np.minimum(limit_sizes, 1.0) / sizes, axis=0)
        figures[f"times smaller than {name} limits; cases at 5"] = (
            f"{np.median(gains):.1f}; {np.sum(gains >= 5)}"
        )
    blames = sum((each.blames for each in watched), Counter[str]())
    figures[f"faults found, of {sizes.size}"] = str(blames["found"])
    figures["first event names the place, %"] = f"{100 * blames['placed'] / blames['found']:.1f}"
    for moment in ("first", "later"):
        shares = (100 * blames[f"{moment} {each}"] / blames["found"] for each in ("right", "open", "wrong"))
        figures[f"blame {moment}: right; open; wrong, %"] = "; ".join(f"{share:.1f}" for share in shares)
    hours = len(watched) * (CONTROL_RUNS * (ONSET_S + GROWTH_S) + len(CASES) * ONSET_S) / 3600
    figures[f"false events in {hours:.0f} h"] = str(sum(each.false_events for each in watched))
    return figures


def summary(trials: Sequence[Trial]) -> Iterator[str]:
    watched = {name: [trial.watched[name] for trial in trials] for name in trials[0].watched}
    limits = {
        "usual": np.array([each.usual for each in trials]),
        "tight": np.array([each.tight for each in trials]),
    }
    yield _size_table(
        {name: np.array([each.sizes for each in plants]) for name, plants in watched.items()} | limits
    )
    figures = [_figures(plants, limits) for plants in watched.values()]
    yield aligned([["", *watched], *([row, *(each[row] for each in figures)] for row in figures[0])])
