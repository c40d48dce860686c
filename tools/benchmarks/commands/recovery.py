"""`python -m benchmarks recovery`."""

from typing import Annotated

import typer


def command(repeats: Annotated[int, typer.Option(min=1, help="Of each kind of spell.")] = 10) -> None:
    """Time the return of readings and heartbeat after a Modbus device has answered with exceptions."""
    import asyncio
    import statistics

    from benchmarks.recovery import MOST_RETURN_S, SPELLS, measure
    from smr_edge.core.errors import OperationError
    from smr_edge.core.text import aligned

    rows: list[tuple[str, ...]] = [
        ("exception", "for", "readings, median s", "worst s", "heartbeat, median s", "worst s")
    ]
    slowest_s = 0.0
    for spell in SPELLS:
        readings_s, heartbeats_s = zip(*asyncio.run(measure(spell, repeats)), strict=True)
        slowest_s = max(slowest_s, *readings_s, *heartbeats_s)
        figures = (
            statistics.median(readings_s),
            max(readings_s),
            statistics.median(heartbeats_s),
            max(heartbeats_s),
        )
        lasting = f"{spell.duration_s:g} s" if spell.duration_s else "one reply"
        rows.append((str(spell.code), lasting, *(f"{seconds:.2f}" for seconds in figures)))
    print(aligned(rows))
    if slowest_s > MOST_RETURN_S:
        raise OperationError(
            f"the slowest return took {slowest_s:.2f} s, and the target is {MOST_RETURN_S:g} s"
        )
