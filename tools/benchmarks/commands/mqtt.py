from pathlib import Path
from typing import Annotated

import typer


def command(
    mosquitto: Annotated[Path, typer.Option(help="The broker's program.")] = Path("/usr/sbin/mosquitto"),
) -> None:
    """Time the publishing of a day's backlog over MQTT."""
    import tempfile

    from benchmarks.mqtt import measure

    with tempfile.TemporaryDirectory() as scratch:
        backlog = measure(Path(scratch), mosquitto)
    print(
        f"{backlog.messages:,} messages, {backlog.payload_bytes / 1e6:.0f} MB, "
        f"in {backlog.wall_s:.0f} s, with {backlog.cpu_s:.1f} s of processor time"
    )
