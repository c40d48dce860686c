from typing import Annotated

import typer


def command(
    rounds: Annotated[int, typer.Option(min=1, help="Each gives every load five seconds.")] = 6,
) -> None:
    """Time the scan with nobody watching, 50 viewers, a stalled client, a flood and a change of model."""
    import asyncio

    from benchmarks import viewers
    from smr_edge.core.errors import OperationError
    from smr_edge.core.text import aligned

    period_s, loads = asyncio.run(viewers.measure(rounds))
    quiet_ms = loads[viewers.QUIET].latency_ms(0.5)
    missed = {load: sum(int(gap_s / period_s + 0.5) > 1 for gap_s in f.gaps_s) for load, f in loads.items()}
    rows = {
        "Cycles": lambda f: f"{len(f.latencies_s)}",
        "Read to heartbeat, median, ms": lambda f: f"{f.latency_ms(0.5):.1f}",
        "  against nobody": lambda f: f"{f.latency_ms(0.5) / quiet_ms:.2f}",
        "  99th percentile, ms": lambda f: f"{f.latency_ms(0.99):.1f}",
        "  worst, ms": lambda f: f"{f.latency_ms(1):.1f}",
        "Longest between beats, ms": lambda f: f"{1e3 * max(f.gaps_s):.0f}",
        "Requests answered": lambda f: f"{f.answers.count(200)}",
        "Requests refused": lambda f: f"{len(f.answers) - f.answers.count(200)}",
    }
    cells = [(title, *map(cell, loads.values())) for title, cell in rows.items()]
    print(aligned([("Clients", *loads), *cells, ("Beats half a period late", *missed.values())]))
    if late := [load for load, count in missed.items() if count > missed[viewers.QUIET]]:
        raise OperationError(f"more beats were late with {', '.join(late)} than with nobody watching")
