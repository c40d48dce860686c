"""`python -m benchmarks regressors`."""

from pathlib import Path
from typing import Annotated

import typer


def command(
    bison: Annotated[Path | None, typer.Option(help="Holds fuel_performance.csv.")] = None,
    chf: Annotated[Path | None, typer.Option(help="Holds lut.csv.")] = None,
    feba: Annotated[Path | None, typer.Option(help="Holds measured.csv and trace_simulated.csv.")] = None,
    seed: Annotated[int, typer.Option(min=0, max=2**32 - 1, help="Of the splits and the learners.")] = 0,
) -> None:
    """The default surrogate beside scikit-learn's usual regressors on public tables."""
    from benchmarks.regressors import CASES, compare
    from smr_edge.core.errors import InputError

    folders = {"bison": bison, "chf": chf, "feba": feba}
    cases = [case for name, folder in folders.items() if folder for case in CASES[name](folder)]
    if not cases:
        raise InputError("name a folder of data with --bison, --chf or --feba")
    for case in cases:
        found = compare(case, seed)
        by_fifth = ", ".join(f"{100 * share:.1f}" for share in found.covered_by_fifth)
        print(
            f"{case.name}: RMSE {found.rmse:.4g}, R² {found.r2:.4f}; "
            f"best rival {found.best_rival} {found.best_rival_rmse:.4g}\n"
            f"  the interval covers {found.covered:.1%}; by fifth {by_fifth} %; {found.cpu_s:.0f} CPU s",
            flush=True,
        )
