"""How much faster than real time the plant runs alone, and in lock-step with the whole controller."""

import time
from collections.abc import Callable, Iterator
from statistics import median

from smr_edge.config.controller import load_config
from smr_edge.core.errors import OperationError
from smr_edge.core.text import aligned
from smr_sim.scenario import Scenario, TimedRequest
from smr_tools.rig.lockstep import Lockstep


def _cpu_s(work: Callable[[], object]) -> float:
    started_s = time.process_time()
    work()
    return time.process_time() - started_s


def _round(duration_s: float) -> dict[str, float]:
    config = load_config()
    there_and_back = (
        TimedRequest(at_s=0.1 * duration_s, target="half_power", mode="maneuver"),
        TimedRequest(at_s=0.5 * duration_s, target="full_power"),
    )
    scenario = Scenario(name="benchmark", seed=1, duration_s=duration_s, requests=there_and_back)
    alone, scanned, run = scenario.build_plant(), scenario.build_plant(), Lockstep(scenario, config)

    def scan() -> None:
        for _ in range(round(duration_s / config.period_s)):
            scanned.advance(config.period_s)
            scanned.frame()

    costs_s = {
        "the plant alone": _cpu_s(lambda: alone.advance(duration_s)),
        "the plant, read in every cycle": _cpu_s(scan),
        "lock-step: plant, controller and judge": _cpu_s(run.run),
    }
    if problems := run.player.judge.outcome.problems:
        raise OperationError(f"the benchmark's scenario failed: {problems[0]}")
    return costs_s


def measure(duration_s: float, rounds: int) -> Iterator[str]:
    """Time the lock-step simulation, and yield its speed as lines of text."""
    _round(10.0)  # compiles the physics
    results = [_round(duration_s) for _ in range(rounds)]
    yield f"{duration_s:g} s of load following at 10 Hz; CPU time, median of {rounds}"
    speeds = {name: duration_s / median(result[name] for result in results) for name in results[0]}
    yield aligned(
        (f"  {name}", f"{speed:,.0f} times real time", f"{1e5 / speed:.1f} us a cycle")
        for name, speed in speeds.items()
    )
