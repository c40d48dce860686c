from pathlib import Path
from typing import Annotated

import typer


def command(
    folder: Annotated[Path, typer.Argument(help="Keeps the journal and the progress; run again to go on.")],
    days: Annotated[int, typer.Option(min=1)] = 30,
    period_s: Annotated[float, typer.Option(min=0.1, help="The scan period.")] = 0.1,
    max_mib: Annotated[float, typer.Option(min=16, help="The journal's bound, low so that it is met.")] = 64,
    seed: int = 4242,
) -> None:
    """Follow a daily load for simulated weeks, and watch memory and disk."""
    from collections import Counter

    from benchmarks import soak
    from smr_edge.config.controller import load_config
    from smr_edge.core.errors import OperationError

    overrides = {"period_s": period_s, "schedule": soak.SCHEDULE, "journal": {"max_mib": max_mib}}
    for row in soak.run_days(load_config(None, overrides), folder, days, seed):
        print(
            "day {day}: memory {memory_mib:.1f} MiB, journal {journal_mib:.1f} MiB".format(**row), flush=True
        )
    rows = soak.finished_days(folder)
    growths_mib = [
        row["memory_mib"] - rows[index + 1 - row["process_day"]]["memory_mib"]
        for index, row in enumerate(rows)
        if row["process_day"] > 1
    ]
    growth = f"{max(growths_mib):.2f} MiB" if growths_mib else "not measured; run two days in one go"
    journal_mib = max(row["journal_mib"] for row in rows)
    print(f"memory growth after the first day: {growth}")
    print(f"journal: at most {journal_mib:.1f} MiB of {max_mib:g}")
    for name, count in sorted(sum((Counter(row["events"]) for row in rows), Counter[str]()).items()):
        print(f"{name}: {count}")
    if journal_mib > max_mib or any(row["tripped"] for row in rows):
        raise OperationError("the journal passed its bound, or the plant tripped")
