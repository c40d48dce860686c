from typing import Annotated

import typer


def command(
    model: Annotated[str, typer.Argument(help="uo2, u3si2, un, or the folder of a bundle.")],
    at: Annotated[
        list[str] | None,
        typer.Option(help="NAME=VALUE or NAME=LOW:HIGH.  [default: all temperatures, other inputs midway]"),
    ] = None,
    rows: Annotated[int, typer.Option(min=2, max=10_000, help="Steps along the spans.")] = 12,
) -> None:
    """Print a fuel's conductivity with its 95 % interval."""
    import numpy as np

    from smr_edge.core.text import aligned
    from smr_edge.margins.fuel import TEMPERATURE
    from smr_training.fuel.planning import box_of, load_fuel, parse_spans

    fuel, spans = load_fuel(model), parse_spans("--at", at)
    low, high = box_of(fuel, spans)
    for index, name in enumerate(fuel.inputs):
        if name != TEMPERATURE and name not in spans:
            low[index] = high[index] = (low[index] + high[index]) / 2
    points = np.linspace(low, high, rows if (low != high).any() else 1)
    print(f"From {fuel.settings.origin}.")
    table = [
        (*point, *figures, "beyond the data" if outside else "")
        for point, *figures, outside in zip(points, *fuel.predict(points), strict=True)
    ]
    print(aligned([(*fuel.inputs, "W/mK", "lower", "upper", ""), *table]))
