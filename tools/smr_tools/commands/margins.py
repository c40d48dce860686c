"""`smr margins`: predict the margins at each operating point."""

from pathlib import Path
from typing import Annotated

import typer


def command(
    config: Annotated[
        Path | None, typer.Argument(help="The controller file.  [default: the reference]")
    ] = None,
) -> None:
    """Predict the safety margins at each operating point, without a plant."""
    from smr_edge.config.controller import load_config
    from smr_edge.core.errors import InputError
    from smr_edge.core.text import aligned
    from smr_edge.margins.monitor import MarginMonitor

    loaded = load_config(config)
    if loaded.graph is None or loaded.margins.core is None:
        raise InputError(f"{config}: needs both `graph` and `margins`")
    monitor = MarginMonitor(loaded.plant, loaded.margins)
    rows: list[tuple[object, ...]] = [("point", "margin", "estimate", "95/95", "limit", "status")]
    for name, node in loaded.graph.nodes.items():
        margins = monitor.predict(node)
        if not margins:
            rows.append((name, "", "", "", "", "not judged: the point gives no power"))
        for margin in margins:
            figures = (margin.estimate, margin.bound) if margin.status in ("safe", "exceeded") else ("", "")
            status = margin.status + (f": {margin.note}" if margin.note else "")
            rows.append((name, margin.name, *figures, margin.limit, status))
    print(aligned(rows))
