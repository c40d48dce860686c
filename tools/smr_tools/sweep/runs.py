"""Runs a sweep's cases, keeps each result as it comes, and adds them up."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from smr_edge.config.controller import Config, load_config
from smr_edge.core.errors import InputError, OperationError
from smr_edge.core.text import counted
from smr_sim.definition import PlantDefinition, load_definition
from smr_tools.campaign.results import ResultsFile, settings_of, write_scenario
from smr_tools.rig.lockstep import campaign_period_s, check_lockstep
from smr_tools.sweep.cases import SweepCase, SweepPart, sweep_cases
from smr_tools.sweep.verdicts import SweepResult, run_case
from smr_training.parallel import Progress, parallel_map

FORMAT_VERSION = 1
_TITLES = {
    "sensors": "a healthy plant with one failing instrument keeps running",
    "accidents": "an accident ends safe with one failed instrument",
    "missions": "a mission is completed with three failed instruments",
    "start-ups": "a start-up stops at a small fault with one instrument dead or stuck",
}
_VERDICTS = {
    "safe side": "shut down, with an alarm that says one instrument could not be told from an accident",
    "not detected": "the fault raised no alarm",
    "no sign": "the accident moved no working instrument by more than its noise",
    "start held": "not shut down, but the start-up stopped short of any running point, with an alarm",
    "failed": "failed",
}


class SweepSetup(NamedTuple):
    """The controller and the plant that cases are run on."""

    config_path: Path | None
    config: Config
    definition: PlantDefinition


def prepare(config_path: Path | None, period_s: float | None) -> SweepSetup:
    """Load and check both. The scan period is by default the configuration's, and at least a second."""
    period_s = period_s or campaign_period_s(load_config(config_path))
    config, definition = load_config(config_path, {"period_s": period_s}), load_definition(config_path)
    check_lockstep(config, definition)
    return SweepSetup(config_path and config_path.absolute(), config, definition)


def run_sweep(
    config_path: Path | None,
    folder: Path,
    *,
    seed: int = 1,
    only: SweepPart | None = None,
    channels: Collection[str] = (),
    runs: int | None = None,
    period_s: float | None = None,
    jobs: int | None = None,
    progress: Progress | None = None,
) -> Iterator[SweepResult]:
    """The result of each case, or of a random sample of `runs`. The folder's own are not repeated."""
    _, config, definition = setup = prepare(config_path, period_s)
    if unknown := set(channels) - config.plant.channel_index.keys():
        raise InputError(f"--channel: there is no channel named {min(unknown)!r}")
    cases = [
        case
        for case in sweep_cases(config, definition, seed)
        if only in (None, case.part) and (not channels or case.channel in channels)
    ][:runs]
    if not cases:
        needed = "`start_ups`" if only == "start-ups" else "a fault that is an accident"
        raise InputError(f"{definition.path}: for --only {only} it needs {needed}")
    yield from run_cases(cases, setup, folder / "sweep.jsonl", {"seed": seed}, jobs, progress)


def run_cases(
    cases: Sequence[SweepCase],
    setup: SweepSetup,
    path: Path,
    settings: dict[str, object],
    jobs: int | None,
    progress: Progress | None = None,
) -> Iterator[SweepResult]:
    """Run the cases that the results file at `path` does not hold. `settings` are added to its header."""
    header = {"version": FORMAT_VERSION, **settings_of(setup.config, setup.definition), **settings}
    results = ResultsFile(path, header, SweepResult)
    finished = {result.name: result for result in results.finished}
    yield from (finished[case.scenario.name] for case in cases if case.scenario.name in finished)
    remaining = [case for case in cases if case.scenario.name not in finished]
    period_s = setup.config.period_s
    task = partial(run_case, config_path=setup.config_path, period_s=period_s)
    arriving = parallel_map(task, remaining, "Runs", jobs, progress=progress)
    for case, result in zip(remaining, arriving, strict=True):
        if result.verdict != "passed":
            write_scenario(
                case.scenario, {"period_s": period_s}, path.parent / result.verdict.replace(" ", "-")
            )
        results.add(result)
        yield result


def summary(results: Sequence[SweepResult]) -> Iterator[str]:
    """A count for each part, and the names of the runs that did not simply pass."""
    yield f"runs: {len(results):,}, {sum(result.plant_s for result in results) / 3600:,.1f} plant hours"
    for part, title in _TITLES.items():
        runs = [result for result in results if result.part == part]
        counts = Counter(result.verdict for result in runs)
        if runs:
            yield f"{title}: {counts['passed']} of {len(runs)}"
        for verdict, words in _VERDICTS.items():
            if names := sorted(result.name for result in runs if result.verdict == verdict):
                yield f"  {words}: {len(names)}"
                yield from (f"    {name}" for name in names)


def require_none_failed(results: Sequence[SweepResult], folder: Path) -> None:
    if failed := sum(result.verdict == "failed" for result in results):
        raise OperationError(f"{counted(failed, 'run')} failed; {folder / 'failed'} has a scenario for each")
