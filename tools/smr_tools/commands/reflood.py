from pathlib import Path
from typing import Annotated

import typer


def command(
    case: Annotated[str, typer.Argument(help="feba, rbht-8009, rbht-7123, reference-plant, or a case file.")],
    out: Annotated[Path, typer.Option(help="The table to write, CSV or Parquet.")],
    pressure_kpa: Annotated[float | None, typer.Option(help="Absolute pressure.")] = None,
    flooding_rate_m_s: Annotated[float | None, typer.Option(help="The speed of the inlet water.")] = None,
    inlet_subcooling_k: Annotated[float | None, typer.Option(help="Inlet water below saturation.")] = None,
    initial_clad_temperature_k: Annotated[
        float | None, typer.Option(help="At the hottest elevation.")
    ] = None,
    prior_power_percent: Annotated[float | None, typer.Option(help="Scales the case's power.")] = None,
    elevation_m: Annotated[
        list[float] | None, typer.Option(help="An elevation to write; repeat for more.")
    ] = None,
    duration_s: Annotated[float | None, typer.Option(help="How long to run.")] = None,
) -> None:
    """Run the reflood model, and write the clad temperature for each second and elevation."""
    import numpy as np

    from smr_edge.core.errors import InputError
    from smr_edge.tables.writer import write_table
    from smr_sim.reflood.case import load_case
    from smr_sim.reflood.model import STEP_S, describe, simulate

    if out.resolve() == Path(case).resolve():
        raise InputError(f"{out}: is the case; name another file for --out")
    conditions = {
        "pressure_kpa": pressure_kpa,
        "flooding_rate_m_s": flooding_rate_m_s,
        "inlet_subcooling_k": inlet_subcooling_k,
        "initial_clad_temperature_k": initial_clad_temperature_k,
        "prior_power_percent": prior_power_percent,
    }
    settings = {"elevations_m": elevation_m or None, "duration_s": duration_s}
    chosen = load_case(case).varied(
        {name: value for name, value in conditions.items() if value is not None},
        **{name: value for name, value in settings.items() if value is not None},
    )
    run = simulate(chosen)
    end = int(run.hottest_k.argmax()) + 1 if run.melted else None  # nothing is written past the melting
    seconds = slice(0, end, round(1 / STEP_S))  # one row a second
    time_s = run.time_s[seconds]
    columns = {
        "time_s": np.repeat(time_s, len(chosen.elevations_m)),
        "elevation_m": np.tile(chosen.elevations_m, len(time_s)),
        "clad_temperature_k": run.clad_k[seconds].round(2).ravel(),
    }
    write_table(out, columns)
    print(*describe(chosen, run), f"Wrote {out}", sep="\n")
