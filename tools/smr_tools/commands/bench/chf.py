from pathlib import Path
from typing import Annotated

import typer


def command(folder: Annotated[Path, typer.Argument(help="Holds the 2006 look-up table as lut.csv.")]) -> None:
    """The critical heat flux correlation's error against the 2006 look-up table."""
    from smr_edge.core.errors import OperationError
    from smr_edge.margins.heat_flux import ERROR_MASS_FLUXES_KG_M2S, ERROR_PRESSURES_MPA
    from smr_tools.benchmarks.chf import REGIONS, LookUpTable, lower_shares, score

    table = LookUpTable(folder / "lut.csv")
    scores = {name: score(table, region) for name, region in REGIONS.items()}
    print(f"{'':<16}{'tubes':>7}{'table / Bowring':>17}{'RMSE':>9}{'above the allowance':>21}")
    for name, one in scores.items():
        print(f"{name:<16}{one['cases']:>7}{one['mean']:>17.3f}{one['rmse']:>9.1%}{one['covered']:>21.1%}")
    print("\n95/95 lower bound of table / Bowring, by pressure (MPa) and mass flux (kg/m²s):")
    print("    ", *(f"{flux:>6.0f}" for flux in ERROR_MASS_FLUXES_KG_M2S))
    for pressure, row in zip(ERROR_PRESSURES_MPA, lower_shares(table), strict=True):
        print(f"{pressure:>4.0f}", *(f"{share:>6.2f}" for share in row))
    if min(one["covered"] for one in scores.values()) < 0.95:
        raise OperationError("the box's allowance covers fewer than 95 % of the tubes")
