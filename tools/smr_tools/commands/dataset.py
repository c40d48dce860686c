from pathlib import Path
from typing import Annotated

import typer

from smr_tools.commands._options import SchedulerOption


def command(
    out: Annotated[Path, typer.Option(help="The CSV or Parquet file to write.")] = Path("dataset.parquet"),
    runs: Annotated[int, typer.Option(min=0, max=20_000, help="Normal runs of 25 minutes.")] = 150,
    long_runs: Annotated[int, typer.Option(min=0, max=1_000, help="Normal runs of 6 hours.")] = 0,
    accident_runs: Annotated[int, typer.Option(min=0, max=5_000, help="Runs of each accident.")] = 20,
    period_s: Annotated[float, typer.Option(min=0.1, max=60, help="The time between rows.")] = 1.0,
    seed: Annotated[int, typer.Option(min=0, max=20_000, help="Sets of different seeds share no plant.")] = 0,
    jobs: Annotated[int | None, typer.Option(min=1, help="Worker processes.  [default: all cores]")] = None,
    scheduler: SchedulerOption = None,
) -> None:
    """Write simulator-labelled runs of the reference plant: manoeuvres, slow faults and accidents."""

    from smr_edge.tables.writer import write_chunks
    from smr_training.dataset import missions, simulate
    from smr_training.parallel import on_cluster

    planned = missions(seed, runs, long_runs, accident_runs)
    with on_cluster(scheduler):
        write_chunks(out, simulate(planned, period_s, jobs))
    hours = sum(mission.duration_s for mission in planned) / 3600
    print(f"{out}: {len(planned):,} runs, {hours:.1f} plant hours")
