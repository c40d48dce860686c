from typing import Annotated

import typer


def command(hours: Annotated[float, typer.Option(min=0.1, help="Plant hours to run.")] = 24.0) -> None:
    """Time the simulator alone, on one core."""
    import time

    from smr_sim.missions import random_mission, record_mission
    from smr_sim.plant import Plant

    plant = Plant()
    started_s = time.process_time()
    record_mission(random_mission(1, 3600 * hours, initial="full_power"), 1.0)
    recorded_s, started_s = time.process_time() - started_s, time.process_time()
    for _ in range(36_000):
        plant.advance(0.1)
        plant.frame()
    stepped_s = time.process_time() - started_s
    print(f"a mission, recorded every second: {3600 * hours / recorded_s:,.0f} times real time")
    print(f"stepped and read from Python at 10 Hz: {3600 / stepped_s:,.0f} times real time")
