from typing import Annotated

import typer


def command(
    plants: Annotated[int, typer.Option(min=1, help="How many; eight cover the corners.")] = 8,
    first_seed: Annotated[int, typer.Option(min=1)] = 9100,
    jobs: Annotated[int | None, typer.Option(min=1, help="Processes.  [default: one a core]")] = None,
) -> None:
    """Run a mission in closed loop at the ends of the ranges of moderator, flow and rod worth."""
    from benchmarks.off_design import summary, try_plant
    from smr_training.parallel import parallel_map

    results = parallel_map(try_plant, range(first_seed, first_seed + plants), "Plants", jobs)
    for line in summary(list(results)):
        print(line)
