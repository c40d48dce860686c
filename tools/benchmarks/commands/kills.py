from typing import Annotated

import typer


def command(kills: Annotated[int, typer.Option(min=1, help="How many times to kill it.")] = 100) -> None:
    """Kill the controller at random moments and time its return."""
    import asyncio
    import statistics
    import tempfile
    from pathlib import Path

    from benchmarks.kills import measure
    from smr_edge.core.errors import OperationError

    with tempfile.TemporaryDirectory() as folder:
        tally = asyncio.run(measure(kills, Path(folder)))
    print(f"kills: {kills} while in control, {tally.early_kills} more during start-up")
    median_s, worst_s = statistics.median(tally.resumed_s), max(tally.resumed_s)
    print(f"control resumed after: median {median_s:.2f} s, worst {worst_s:.2f} s")
    print(f"frames lost: at most {max(tally.lost_s):.1f} s")
    print(f"acknowledged requests lost: {tally.requests_lost} of {tally.requests}")
    print(f"journals damaged: {tally.damaged}; starts in hold: {tally.holds}; plant tripped: {tally.tripped}")
    print(f"replay: {tally.differing} of {tally.replayed:,} decisions differ")
    if tally.requests_lost or tally.damaged or tally.holds or tally.differing or tally.tripped:
        raise OperationError("the controller did not come through every kill whole")
