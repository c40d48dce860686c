from pathlib import Path
from typing import Annotated, Literal

import typer

from smr_tools.commands._options import ConfigArgument, SchedulerOption


def command(
    config: ConfigArgument = None,
    only: Annotated[
        Literal["sensors", "accidents", "start-ups"] | None, typer.Option(help="Run this part alone.")
    ] = None,
    channel: Annotated[
        list[str] | None, typer.Option(help="Fail only this instrument; may be repeated.")
    ] = None,
    runs: Annotated[
        int | None, typer.Option(min=1, help="Stop after a random sample of so many runs.")
    ] = None,
    seed: Annotated[
        int, typer.Option(min=0, help="Draws the plants, the starting points and the sizes.")
    ] = 1,
    period_s: Annotated[float, typer.Option(min=0.1, help="The controller's scan period.")] = 1.0,
    out: Annotated[Path, typer.Option(help="The results' folder; a stopped sweep goes on from it.")] = Path(
        "sweep-results"
    ),
    jobs: Annotated[int | None, typer.Option(min=1, help="Runs at once; one a core if none.")] = None,
    scheduler: SchedulerOption = None,
) -> None:
    """Fail each instrument in turn, and check that none stops the plant or hides an accident."""
    from smr_edge.core.errors import InputError, OperationError
    from smr_tools.sweep.cases import sweep_cases
    from smr_tools.sweep.runs import run_sweep, summary
    from smr_tools.sweep.verdicts import sweep_config
    from smr_training.parallel import on_cluster

    loaded = sweep_config(config, period_s)
    if unknown := set(channel or ()) - set(loaded.plant.channel_index):
        raise InputError(f"--channel: there is no channel named {min(unknown)!r}")
    cases = [
        case
        for case in sweep_cases(loaded, seed)
        if only in (None, case.part) and (not channel or case.channel in channel)
    ]
    with on_cluster(scheduler):
        results = list(run_sweep(cases[:runs], seed, config, period_s, out, jobs))
    print("\n".join(summary(results)))
    if failed := sum(result.verdict == "failed" for result in results):
        raise OperationError(f"{failed} runs failed; {out / 'failed'} has a scenario for each")
