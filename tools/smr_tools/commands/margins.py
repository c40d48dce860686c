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
    from smr_edge.margins.monitor import MarginMonitor

    loaded = load_config(config)
    if loaded.graph is None or loaded.margins.core is None:
        raise InputError(f"{config}: needs both `graph` and `margins`")
    monitor = MarginMonitor(loaded.plant, loaded.margins)
    print(f"{'point':<16}{'margin':<26}{'estimate':>9}{'95/95':>9}{'limit':>9}  status")
    for name, node in loaded.graph.nodes.items():
        margins = monitor.predict(node)
        if not margins:
            print(f"{name:<16}not judged: the point gives no power")
        for margin in margins:
            judged = margin.status in ("safe", "exceeded")
            figures = f"{margin.estimate:>9.4g}{margin.bound:>9.4g}" if judged else " " * 18
            status = margin.status + (f": {margin.note}" if margin.note else "")
            print(f"{name:<16}{margin.name:<26}{figures}{margin.limit:>9.4g}  {status}")
