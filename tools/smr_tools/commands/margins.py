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
    from smr_edge.core.text import aligned, in_words
    from smr_edge.margins.monitor import MarginMonitor

    loaded = load_config(config)
    if loaded.graph is None or not loaded.margins.names:
        raise InputError(f"{config}: needs both `graph` and `margins`")
    monitor = MarginMonitor(loaded.plant, loaded.margins)
    monitor.check_points(loaded.graph.nodes)
    rows: list[tuple[object, ...]] = [("point", "margin", "estimate", "95/95", "limit", "status")]
    for name, node in loaded.graph.nodes.items():
        margins = monitor.predict(node)
        for margin in margins:
            figures = (margin.estimate, margin.bound) if margin.status in ("safe", "exceeded") else ("", "")
            status = margin.status + (f": {margin.note}" if margin.note else "")
            limit = f"{in_words(margin.direction)} {margin.limit:g} {margin.unit}".strip()
            rows.append((name, margin.name, *figures, limit, status))
        judged = {margin.name for margin in margins}
        for left_out in (each for each in loaded.margins.names if each not in judged):
            cause = (
                "blocks_edges is false" if left_out in loaded.margins.custom else "the point gives no power"
            )
            rows.append((name, left_out, "", "", "", f"not judged: {cause}"))
    print(aligned(rows))
