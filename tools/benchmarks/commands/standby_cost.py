from typing import Annotated

import typer


def command(
    period_s: Annotated[float, typer.Option(min=0.005, max=0.1, help="Of the scan.")] = 0.1,
    duration: Annotated[float, typer.Option(min=5, help="Seconds.")] = 600,
) -> None:
    """Measure the scan rate, processor time and disk writes of each box of a pair."""
    import tempfile
    from pathlib import Path

    from benchmarks.standby.cost import measure
    from smr_tools.rig.boxes import run_to_end

    with tempfile.TemporaryDirectory() as folder:
        costs = run_to_end(measure(period_s, duration, Path(folder)))
    for name, cost in costs.items():
        print(
            f"{name}: {cost.cycles_per_s:.1f} cycles a second, {cost.cpu_ms_per_cycle:.2f} CPU ms each, "
            f"{cost.gb_per_day:.2f} GB a day"
        )
