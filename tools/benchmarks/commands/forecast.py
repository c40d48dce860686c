from typing import Annotated

import typer


def command(plants: Annotated[int, typer.Option(min=1, help="Unseen plants of each variety.")] = 100) -> None:
    """The shipped forecast's error beside that of DMDc, and the cover of its bands."""
    from typing import get_args

    from benchmarks.forecast import comparison_table, fitted_dmdc
    from smr_training.shipped.forecast import Variety

    dmdc = fitted_dmdc()
    for variety in get_args(Variety):
        print(f"{plants} {variety} plants\n{comparison_table(dmdc, variety, plants)}\n")
