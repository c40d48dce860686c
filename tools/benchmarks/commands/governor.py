from pathlib import Path
from typing import Annotated, Literal

import typer


def command(
    log: Annotated[Path, typer.Option(help="Results so far; the benchmark goes on from them.")] = Path(
        "governor.jsonl"
    ),
    plants: Annotated[int, typer.Option(min=1, help="Unseen plants, each with a demand of its own.")] = 200,
    hours: Annotated[float, typer.Option(min=0.5, help="For each plant; a week is 168.")] = 1.0,
    variety: Annotated[Literal["seeded", "redesigned", "fouled"], typer.Option()] = "seeded",
    profile_plants: Annotated[
        int, typer.Option(min=0, help="Plants for the grid's standard manoeuvres.")
    ] = 10,
    rivals: Annotated[
        bool, typer.Option(help="Also run the DMDc governor, and the runs with notice.")
    ] = True,
) -> None:
    """The governor beside the fastest fixed ramp that keeps the constraints, and a DMDc governor."""
    from benchmarks.governor import decision_costs_us
    from benchmarks.governor_study import GovernorStudy

    print("A decision takes {:.0f} µs; 99 % take under {:.0f} µs\n".format(*decision_costs_us()))
    study = GovernorStudy(log, plants, hours, variety)
    print(study.demand_table(rivals))
    if profile_plants:
        print(f"\n{study.profile_table(profile_plants)}")
