from typing import Annotated

import typer


def command(plants: Annotated[int, typer.Option(min=1, help="Seeded plants for each fuel.")] = 200) -> None:
    """How often the fuel bound covers the simulator's truth, and what accident tolerant fuel gains."""
    from benchmarks.margins import FUELS, measure
    from smr_edge.core.text import aligned

    for fuel in FUELS:
        result = measure(fuel, plants)
        print(
            f"{fuel}: true centre {result.truth_k:.0f} K, covered in {result.covered:.1%} of plants; "
            f"all safe in {result.safe:.1%}; {result.step_us:.0f} µs a step"
        )
        rows = [(f"  {name}", *figures) for name, figures in result.margins.items()]
        print(aligned([("", "estimate", "bound"), *rows]))
