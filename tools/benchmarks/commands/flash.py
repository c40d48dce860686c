from pathlib import Path
from typing import Annotated, Literal

import typer


def command(
    folder: Annotated[
        Path, typer.Argument(exists=True, file_okay=False, help="On a partition that nothing else writes to.")
    ],
    duration: Annotated[float, typer.Option(min=10, help="Seconds, after three minutes' warm-up.")] = 600,
    protocol: Literal["modbus", "opcua"] = "modbus",
) -> None:
    """Measure the bytes that a running controller writes to its disk in a day."""
    import asyncio
    import tempfile

    from benchmarks.flash import measure

    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        writes = asyncio.run(measure(Path(scratch), duration, protocol))
    print(f"{writes.gb_per_day:.2f} GB a day, at {writes.cycles_per_s:.1f} cycles a second")
