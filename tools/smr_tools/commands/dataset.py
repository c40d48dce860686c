from pathlib import Path
from typing import Annotated

import typer

from smr_tools.commands._options import SchedulerOption, SimulatedConfigOption

_FAILURES_SHOWN = 5


def command(
    out: Annotated[Path, typer.Option(help="The CSV or Parquet file to write.")] = Path("dataset.parquet"),
    config: SimulatedConfigOption = None,
    runs: Annotated[int, typer.Option(min=0, max=20_000, help="Normal runs of 25 minutes.")] = 150,
    long_runs: Annotated[int, typer.Option(min=0, max=1_000, help="Normal runs of 6 hours.")] = 0,
    accident_runs: Annotated[int, typer.Option(min=0, max=5_000, help="Runs of each accident.")] = 20,
    period_s: Annotated[
        float | None,
        typer.Option(min=0.1, max=3600, help="The time between rows.  [default: 1, times `time_scale`]"),
    ] = None,
    setpoints: Annotated[bool, typer.Option("--setpoints", help="Add a column for each set point.")] = False,
    seed: Annotated[int, typer.Option(min=0, max=20_000, help="Sets of different seeds share no plant.")] = 0,
    jobs: Annotated[int | None, typer.Option(min=1, help="Worker processes.  [default: all cores]")] = None,
    scheduler: SchedulerOption = None,
) -> None:
    """Write simulator-labelled runs of a plant's model: manoeuvres, slow faults and accidents."""
    from smr_edge.core.errors import OperationError
    from smr_training.dataset import write_dataset
    from smr_training.parallel import on_cluster

    with on_cluster(scheduler):
        done = write_dataset(
            config,
            out,
            runs=runs,
            long_runs=long_runs,
            accident_runs=accident_runs,
            period_s=period_s,
            seed=seed,
            setpoints=setpoints,
            jobs=jobs,
        )
    if done.failures:
        shown = "\n".join(done.failures[:_FAILURES_SHOWN])
        raise OperationError(f"{out}: lacks {len(done.failures)} of {done.planned_runs:,} runs:\n{shown}")
    print(f"{out}: {done.planned_runs:,} runs, {done.planned_hours:.1f} plant hours")
