from typing import Annotated

import typer


def command(
    model: Annotated[str, typer.Argument(help="uo2, u3si2, un, or the folder of a bundle.")],
    at: Annotated[
        list[str] | None,
        typer.Option(help="NAME=LOW:HIGH or NAME=VALUE: the span that matters.  [default: that of the data]"),
    ] = None,
    count: Annotated[int, typer.Option(min=1, max=100, help="How many measurements to plan.")] = 5,
    noise_percent: Annotated[float, typer.Option(min=0, max=100, help="Their scatter (95 %).")] = 3.0,
    uncertainty_percent: Annotated[
        float, typer.Option(min=0, max=100, help="The systematic error (95 %) that they will share.")
    ] = 5.0,
) -> None:
    """Say where measurements would narrow a fuel's interval most."""

    from smr_edge.core.text import aligned
    from smr_training.fuel.planning import load_fuel, next_measurements, parse_spans

    fuel = load_fuel(model)
    plan = next_measurements(fuel, parse_spans("--at", at), count, noise_percent, uncertainty_percent)
    rows = [(*point, f"±{before:.1f} % -> ±{after:.1f} %") for point, before, after in plan]
    print(aligned([(*fuel.inputs, "95 % interval over the span"), *rows]))
