"""One timed round of load following. It uses only what release 0.2.0 has too, so that both can run it.

As a script it takes the plant seconds and the scan period, and answers each line of input with a round.
"""

import json
import sys
import time
from collections.abc import Callable

from smr_edge.config.controller import load_config
from smr_edge.core.errors import OperationError
from smr_sim.scenario import Scenario, TimedRequest
from smr_tools.rig.lockstep import Lockstep

WARM_UP_S = 10.0  # a round as short as this compiles the physics


def _cpu_s(work: Callable[[], object]) -> float:
    started_s = time.process_time()
    work()
    return time.process_time() - started_s


def timed_round(duration_s: float, period_s: float) -> dict[str, float]:
    """The CPU time of the plant alone, of the plant with its readings, and of the whole lock-step."""
    config = load_config(None, {"period_s": period_s})
    there_and_back = (
        TimedRequest(at_s=0.1 * duration_s, target="half_power", mode="maneuver"),
        TimedRequest(at_s=0.5 * duration_s, target="full_power"),
    )
    scenario = Scenario(name="benchmark", seed=1, duration_s=duration_s, requests=there_and_back)
    alone, scanned, run = scenario.build_plant(), scenario.build_plant(), Lockstep(scenario, config)

    def scan() -> None:
        for _ in range(round(duration_s / period_s)):
            scanned.advance(period_s)
            scanned.frame()

    def control() -> None:
        if problems := run.run().problems:
            raise OperationError(f"the benchmark's scenario failed: {problems[0]}")

    return {
        "the plant alone": _cpu_s(lambda: alone.advance(duration_s)),
        "the plant, read in every cycle": _cpu_s(scan),
        "lock-step: plant, controller and judge": _cpu_s(control),
    }


if __name__ == "__main__":
    duration_s, period_s = map(float, sys.argv[1:])
    timed_round(WARM_UP_S, period_s)
    for _ in sys.stdin:
        print(json.dumps(timed_round(duration_s, period_s)), flush=True)
