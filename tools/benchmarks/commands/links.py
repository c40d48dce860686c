from typing import Annotated

import typer


def command(
    reconnects: Annotated[int, typer.Option(min=1, help="Disconnects; 300 take about 18 minutes.")] = 300,
) -> None:
    """Check readings, silence and recovery on all three links while they fail."""
    import statistics

    from rich.console import Console
    from rich.progress import Progress

    from benchmarks import links
    from smr_edge.core.errors import OperationError
    from smr_edge.core.text import aligned

    plan = links.episodes(reconnects)
    with Progress(console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("Link faults", total=len(plan))
        result = links.measure(plan, lambda done: bar.update(task, completed=done))
    rows = {
        "Frames marked good": lambda f: f"{f.good_frames}",
        "  wrong or stale (target 0)": lambda f: f"{f.wrong_frames}",
        "  oldest, scans": lambda f: f"{f.oldest_scans:g}",
        f"Scans to flag silence (target {links.MOST_SCANS})": lambda f: f"{f.flagged_scans:g}",
        "Reconnects": lambda f: f"{f.reconnects}",
        "Back after, median, s": lambda f: f"{statistics.median(f.returns_s):.2f}",
        f"Back after, worst, s (target {links.MOST_RETURN_S:g})": lambda f: f"{max(f.returns_s):.2f}",
    }
    cells = [(title, *map(cell, result.figures.values())) for title, cell in rows.items()]
    print(aligned([(f"{len(plan)} faults", *result.figures), *cells]))
    print("After a tenth of the faults, and at the end:")
    print("  memory {:.1f} and {:.1f} MiB; {} and {} tasks".format(*result.memory_mib, *result.tasks))
    if misses := result.misses():
        raise OperationError("; ".join(misses))
