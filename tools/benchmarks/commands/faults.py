from typing import Annotated

import typer


def command(
    plants: Annotated[int, typer.Option(min=1, help="How many simulated plants to try.")] = 6,
    first_seed: Annotated[int, typer.Option(min=0)] = 9000,
    jobs: Annotated[int | None, typer.Option(min=1, help="Processes.  [default: one a core]")] = None,
) -> None:
    """Grow leaks, fouling and sensor drift, and see when balances, estimates and limits find them."""
    from benchmarks.small_faults import summary, try_plant
    from smr_training.parallel import parallel_map

    trials = parallel_map(try_plant, range(first_seed, first_seed + plants), "Plants", jobs)
    for line in summary(list(trials)):
        print(line)
