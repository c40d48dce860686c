"""`python -m benchmarks chf`."""

from pathlib import Path
from typing import Annotated

import typer


def command(folder: Annotated[Path, typer.Argument(help="Holds the 2006 look-up table as lut.csv.")]) -> None:
    """The critical heat flux correlation's error against the 2006 look-up table."""
    from benchmarks.chf import REGIONS, LookUpTable, lower_shares, score
    from smr_edge.core.errors import OperationError
    from smr_edge.core.text import aligned
    from smr_edge.margins.heat_flux import ERROR_MASS_FLUXES_KG_M2S, ERROR_PRESSURES_MPA

    table = LookUpTable(folder / "lut.csv")
    scores = {name: score(table, region) for name, region in REGIONS.items()}
    rows = [
        (name, one["cases"], f"{one['mean']:.3f}", f"{one['rmse']:.1%}", f"{one['covered']:.1%}")
        for name, one in scores.items()
    ]
    print(aligned([("", "tubes", "table / Bowring", "RMSE", "above the allowance"), *rows]))
    print("\n95/95 lower bound of table / Bowring, by pressure (MPa) and mass flux (kg/m²s):")
    shares = [
        (pressure, *(f"{share:.2f}" for share in row))
        for pressure, row in zip(ERROR_PRESSURES_MPA, lower_shares(table), strict=True)
    ]
    print(aligned([("", *ERROR_MASS_FLUXES_KG_M2S), *shares]))
    if min(one["covered"] for one in scores.values()) < 0.95:
        raise OperationError("the box's allowance covers fewer than 95 % of the tubes")
