from pathlib import Path
from typing import Annotated

import typer


def command(
    results: Annotated[Path, typer.Option(help="Finished trials are kept here, and not run again.")] = Path(
        "standby.jsonl"
    ),
    each: Annotated[int, typer.Option(min=1, help="Kills, and partitions, on each protocol.")] = 50,
) -> None:
    """Kill the active box of a pair, and part the two boxes, at random moments."""
    from benchmarks.standby.runs import failures, measure, summary
    from smr_edge.core.errors import OperationError
    from smr_tools.rig.boxes import run_to_end

    batches = run_to_end(measure(each, results))
    print(*summary(batches), sep="\n")
    if any(failures(batches).values()):
        raise OperationError("the pair did not come through every trial whole")
