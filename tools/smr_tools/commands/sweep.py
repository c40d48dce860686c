from pathlib import Path
from typing import Annotated, Literal

import typer

from smr_tools.commands._options import SchedulerOption, SimulatedConfigOption


def command(
    config: SimulatedConfigOption = None,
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
    period_s: Annotated[
        float | None,
        typer.Option(min=0.1, help="The scan period; the configured one, and at least 1, if none."),
    ] = None,
    out: Annotated[Path, typer.Option(help="The results' folder; a stopped sweep goes on from it.")] = Path(
        "sweep-results"
    ),
    jobs: Annotated[int | None, typer.Option(min=1, help="Runs at once; one a core if none.")] = None,
    scheduler: SchedulerOption = None,
) -> None:
    """Fail each instrument in turn, and check that none stops the plant or hides an accident."""
    from smr_tools.sweep.runs import require_none_failed, run_sweep, summary
    from smr_training.parallel import on_cluster

    with on_cluster(scheduler):
        results = list(
            run_sweep(
                config,
                out,
                seed=seed,
                only=only,
                channels=channel or (),
                runs=runs,
                period_s=period_s,
                jobs=jobs,
            )
        )
    print("\n".join(summary(results)))
    require_none_failed(results, out)
