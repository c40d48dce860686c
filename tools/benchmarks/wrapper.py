"""What `ModelPlant` adds to a model's step, with the reference plant's 38 channels and 26 fault inputs."""

import time
from collections.abc import Callable, Iterator, Mapping
from statistics import median

from smr_edge.core.frame import Command
from smr_edge.core.text import aligned
from smr_sim.definition import PlantDefinition, load_definition
from smr_sim.faults import Fault
from smr_sim.model_plant import ModelPlant

_STEP_S = 0.1
_FAULTS = (
    Fault(kind="fouling", ramp_s=1e6),
    Fault(kind="actuator_slow", target="spray_valve"),
    Fault(kind="sensor_drift", target="hot_leg_temp_c"),
)


class _StillModel:
    """Has no physics, and gives a new answer each time."""

    def __init__(self, definition: PlantDefinition) -> None:
        self._outputs = {channel.name: channel.low for channel in definition.plant.channels}

    def step(self, seconds: float, inputs: Mapping[str, float]) -> Mapping[str, float]:
        return dict(self._outputs)


def _us_each(work: Callable[[int], object], steps: int) -> float:
    started_s = time.process_time()
    for step in range(steps):
        work(step)
    return 1e6 * (time.process_time() - started_s) / steps


def _round(steps: int) -> dict[str, float]:
    definition = load_definition()
    model, inputs = _StillModel(definition), dict.fromkeys(definition.input_names, 0.0)
    plant = ModelPlant(definition, model, seed=1, step_s=_STEP_S)
    others = definition.setpoints_at("full_power")[1:]

    def scan(step: int) -> None:
        plant.advance(_STEP_S)
        plant.frame()
        plant.apply(Command((50 + step % 2, *others), 1, step % 2**16))

    bare_us = _us_each(lambda _: model.step(_STEP_S, inputs), steps)
    added_us = {"a step, with its checks and instruments": _us_each(lambda _: plant.advance(_STEP_S), steps)}
    added_us["also read, and written with new set points"] = _us_each(scan, steps)
    plant.inject(*_FAULTS)
    added_us["also with three faults acting"] = _us_each(scan, steps)
    return {name: each_us - bare_us for name, each_us in added_us.items()}


def measure(steps: int, rounds: int) -> Iterator[str]:
    """The lines of the result."""
    _round(100)  # compiles the instruments
    results = [_round(steps) for _ in range(rounds)]
    yield f"CPU time added to the model's own step; median of {rounds} rounds of {steps:,} steps"
    yield aligned((f"  {name}", f"{median(r[name] for r in results):.1f} us") for name in results[0])
