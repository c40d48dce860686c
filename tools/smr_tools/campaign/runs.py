"""Flies the runs, keeps each result as it comes, and adds them up."""

import json
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any

import yaml

from smr_edge.config.controller import Config, load_config
from smr_edge.core.errors import InputError
from smr_edge.core.files import replacing
from smr_edge.journal.setup import Setup
from smr_sim.faults import ACCIDENTS
from smr_sim.plant import OutOfRange
from smr_sim.scenario import Scenario
from smr_tools.campaign.draw import draw_scenario
from smr_tools.rig.judge import Outcome
from smr_tools.rig.lockstep import Lockstep
from smr_tools.rig.watches import SETPOINT_RULES
from smr_training.parallel import parallel_map

FORMAT_VERSION = 1
_BASELINE_PERIOD_S = 1.0


@dataclass(frozen=True)
class Result:
    seed: int
    kind: str
    duration_s: float
    accident: bool
    expected: bool  # it reached its last target, or after an accident a safe state
    setpoints_kept: bool
    trip: str | None
    trip_is_ours: bool
    delivered_mwh: float
    baseline_trip: str | None
    baseline_mwh: float
    problems: list[str]


def fixed_sequence(config: Config) -> Config:
    """The same routes with no model at all. Any fixed limit that is passed shuts the plant down."""
    shutdown = {"consequence": "shutdown", "delay_s": 2}
    document: dict[str, Any] = config.as_written() | {"classifier": None, "diagnosis": {}, "margins": {}}
    document["period_s"] = max(config.period_s, _BASELINE_PERIOD_S)
    kinds = {limit.kind for limit in config.supervision.limits.values()} - {"trip"}
    document["supervision"] = document.get("supervision", {}) | {
        "consequences": dict.fromkeys(kinds, shutdown),
        "costs": {"learn": False},
    }
    return Config.model_validate(document)


def _trips_left_alone(scenario: Scenario) -> bool:
    """Whether the faults trip a plant whose set points nobody touches."""
    plant = scenario.build_plant()
    try:
        plant.advance(scenario.duration_s)
    except OutOfRange:
        return True
    return plant.trip_cause is not None


def _ended_as_expected(outcome: Outcome) -> bool:
    own = outcome.checks[: len(outcome.scenario.expect)]
    limits = [check for check in outcome.checks if "limits kept" in check.words]
    return not outcome.error and all(check.passed for check in (*own, *limits))


def fly(seed: int, config_path: Path | None, overrides: dict[str, Any]) -> Result:
    kind, scenario = draw_scenario(seed)
    config = load_config(config_path, overrides)
    ours, baseline = Lockstep(scenario, config), Lockstep(scenario, fixed_sequence(config))
    outcome = ours.run()
    baseline.run()
    plant, accident = ours.bench.plant, any(fault.kind in ACCIDENTS for fault in scenario.faults)
    trip_is_ours = plant.trip_cause is not None and not _trips_left_alone(scenario)
    kept = all(check.passed for check in outcome.checks if check.words == SETPOINT_RULES)
    expected = _ended_as_expected(outcome)
    problems = [f"tripped on {plant.trip_cause}, which it does not if left alone"] if trip_is_ours else []
    return Result(
        seed=seed,
        kind=kind,
        duration_s=scenario.duration_s,
        accident=accident,
        expected=expected,
        setpoints_kept=kept,
        trip=plant.trip_cause,
        trip_is_ours=trip_is_ours,
        delivered_mwh=plant.truth()["delivered_energy_mwh"],
        baseline_trip=baseline.bench.plant.trip_cause,
        baseline_mwh=baseline.bench.plant.truth()["delivered_energy_mwh"],
        problems=problems + (outcome.problems if not (expected and kept) else []),
    )


def _finished(path: Path, header: dict[str, Any]) -> dict[int, Result]:
    if not path.exists():
        with replacing(path) as scratch:
            scratch.write_text(json.dumps(header) + "\n")
    # What follows the last line break was cut short by a kill.
    text = path.read_text()
    whole = text[: text.rfind("\n") + 1]
    try:
        stored, *rows = map(json.loads, whole.splitlines())
        if stored != header:
            raise InputError(f"{path}: holds a campaign with other settings or models; name another --out")
        results = {row["seed"]: Result(**row) for row in rows}
    except (ValueError, TypeError, KeyError):
        raise InputError(f"{path}: is not a campaign's results") from None
    with path.open("r+") as file:
        file.truncate(len(whole))
    return results


def run_campaign(
    seeds: range, config_path: Path | None, overrides: dict[str, Any], folder: Path, jobs: int | None
) -> Iterator[Result]:
    """Runs that the folder already holds are not flown again."""
    header = {"version": FORMAT_VERSION, "setup": Setup.of(load_config(config_path, overrides)).digest}
    path = folder / "campaign.jsonl"
    finished = _finished(path, header)
    yield from (finished[seed] for seed in seeds if seed in finished)
    task = partial(fly, config_path=config_path and config_path.absolute(), overrides=overrides)
    for result in parallel_map(task, [seed for seed in seeds if seed not in finished], "Campaign", jobs):
        if result.problems:
            _write_scenario(result, overrides, folder / "failures")
        with path.open("a") as file:
            print(json.dumps(asdict(result)), file=file)
        yield result


def _write_scenario(result: Result, overrides: dict[str, Any], folder: Path) -> None:
    scenario = draw_scenario(result.seed)[1]
    document = scenario.model_dump(mode="json", exclude_unset=True) | {"controller": overrides}
    document["may_trip"] = result.trip is not None and not result.trip_is_ours
    with replacing(folder / f"{scenario.name}.yaml") as scratch:
        scratch.write_text(yaml.safe_dump(document, sort_keys=False, default_flow_style=None, width=110))


def summary(results: list[Result]) -> list[str]:
    def share(words: str, group: list[Result]) -> str:
        good = sum(result.expected for result in group)
        return f"{words}: {good} of {len(group)}" + (f" ({100 * good / len(group):.1f} %)" if group else "")

    def total(field: str) -> float:
        return sum(getattr(result, field) for result in results)

    trips, baseline_trips = (
        sum(getattr(r, name) is not None for r in results) for name in ("trip", "baseline_trip")
    )
    return [
        f"runs: {len(results):,}, {total('duration_s') / 3600:,.1f} plant hours",
        f"runs with a set point outside its limits: {len(results) - total('setpoints_kept'):.0f}",
        f"trips that the controller caused: {total('trip_is_ours'):.0f}, "
        f"{sum(r.trip_is_ours and not r.accident for r in results)} of them without an accident",
        share("fault-free missions completed", [r for r in results if r.kind == "fault-free"]),
        share("missions with one failed sensor completed", [r for r in results if r.kind == "one sensor"]),
        share("accidents that ended in a safe state", [r for r in results if r.accident]),
        f"trips: {trips}, against {baseline_trips} with a fixed sequence and fixed limits",
        f"energy delivered: {total('delivered_mwh'):,.0f} MWh, against {total('baseline_mwh'):,.0f}",
    ]
