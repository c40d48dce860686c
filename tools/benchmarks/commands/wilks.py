"""`python -m benchmarks wilks`."""

from typing import Annotated

import typer


def command(studies: Annotated[int, typer.Option(min=1, help="For each true model.")] = 100) -> None:
    """Check that a study's bound through a surrogate is 95/95 for the model behind the surrogate."""
    from benchmarks.wilks import TRUE_MODELS, measure
    from smr_edge.core.text import aligned

    rows = [["true model", "the study's bound holds", "covers", "on 95 % intervals it holds", "covers"]]
    for name, true_model in TRUE_MODELS.items():
        rows.append(
            [name, *(f"{share:.1%}" for holding in measure(true_model, studies) for share in holding)]
        )
    print(aligned(rows))
