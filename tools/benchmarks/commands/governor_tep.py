from typing import Annotated

import typer


def command(
    runs: Annotated[int, typer.Option(min=8, help="Training runs of twelve hours.")] = 16,
    plants: Annotated[int, typer.Option(min=1, help="Unseen seeds for the move.")] = 3,
    least_pct: Annotated[float, typer.Option(help="The least opening of the A and C feed valve.")] = 59.0,
) -> None:
    """Learn Tennessee Eastman's forecast, and lower its production rate with and without a constraint."""
    from pathlib import Path
    from tempfile import TemporaryDirectory

    from benchmarks import governor_tep
    from smr_sim.definition import load_definition

    definition = load_definition(governor_tep.EXAMPLE)
    with TemporaryDirectory() as folder:
        bundle = Path(folder) / "forecast"
        model = governor_tep.train(definition, governor_tep.training_table(definition, runs), bundle)
        print(*model.summary[:-1], sep="\n")
        print(governor_tep.move_table(definition, bundle, least_pct, plants))
