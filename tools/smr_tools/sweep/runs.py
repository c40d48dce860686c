"""Runs a sweep's cases, keeps each result as it comes, and adds them up."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from smr_edge.journal.setup import Setup
from smr_tools.campaign.results import ResultsFile, write_scenario
from smr_tools.sweep.cases import Case
from smr_tools.sweep.verdicts import Result, run_case, sweep_config
from smr_training.parallel import parallel_map

FORMAT_VERSION = 1
_TITLES = {
    "sensors": "a healthy plant with one failing instrument keeps running",
    "accidents": "an accident ends safe with one instrument dead or stuck",
    "start-ups": "a start-up stops at a leak with one instrument dead or stuck",
}
_VERDICTS = {
    "safe side": "shut down, with an alarm that says one instrument could not be told from an accident",
    "not detected": "the leak raised no alarm",
    "no sign": "the accident moved no working instrument by more than its noise",
    "failed": "failed",
}


def run_sweep(
    cases: Sequence[Case],
    seed: int,
    config_path: Path | None,
    period_s: float,
    folder: Path,
    jobs: int | None,
) -> Iterator[Result]:
    """Cases that the folder already holds are not run again."""
    setup = Setup.of(sweep_config(config_path, period_s)).digest
    results = ResultsFile(
        folder / "sweep.jsonl", {"version": FORMAT_VERSION, "setup": setup, "seed": seed}, Result
    )
    finished = {result.name: result for result in results.finished}
    yield from (finished[case.scenario.name] for case in cases if case.scenario.name in finished)
    remaining = [case for case in cases if case.scenario.name not in finished]
    task = partial(run_case, config_path=config_path and config_path.absolute(), period_s=period_s)
    for case, result in zip(remaining, parallel_map(task, remaining, "Sweep", jobs), strict=True):
        if result.verdict != "passed":
            write_scenario(case.scenario, {"period_s": period_s}, folder / result.verdict.replace(" ", "-"))
        results.add(result)
        yield result


def summary(results: Sequence[Result]) -> Iterator[str]:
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
