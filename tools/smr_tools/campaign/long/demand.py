"""The demand that the plant of a long campaign is to follow, and the requests that bring it to the box."""

import random
from bisect import bisect_right
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

from smr_edge.config.controller import Config
from smr_edge.core.errors import InputError
from smr_edge.core.files import replacing
from smr_edge.supervision.dispatch.targets import TargetReader
from smr_edge.supervision.dispatch.timetable import MOST_ROWS
from smr_sim.building import build_plant
from smr_sim.definition import PlantDefinition
from smr_sim.scenario import MAX_DURATION_S
from smr_tools.campaign.draw import Fields, operating_points

_STANDS_S = (3600.0, 18000.0)  # how long one demand stands; the model's `time_scale` stretches it, if above 1
_OUTPUT_SHARES = (0.25, 0.97)  # of the way from the new plant's lowest output to its highest
_RATING_S, _RATING_SAMPLES = 600.0, 20  # an output is rated by its mean over the second half of this time
_FIRST_REQUEST_PERIODS = 10  # by then the controller has found the plant


def demanded_output(config: Config, definition: PlantDefinition) -> str:
    """The name of the true value that the demand is for."""
    name = (config.dispatch and config.dispatch.output) or definition.model.delivers
    if not name:
        raise InputError(f"{definition.path}: for --days it needs `delivers`, the output that is demanded")
    return name


@dataclass(frozen=True)
class Demand:
    """Each output is demanded from its time until the next one's. `targets` ask the controller for them."""

    times_s: list[float]  # the first is 0
    outputs: list[float]
    targets: list[str]

    def at(self, time_s: float) -> float:
        return self.outputs[bisect_right(self.times_s, time_s) - 1]

    def hours_sum(self, from_s: float, to_s: float) -> float:
        """The demanded output times hours, between two times."""
        spans = zip(self.times_s, [*self.times_s[1:], to_s], self.outputs, strict=True)
        return (
            sum(max(min(end, to_s) - max(start, from_s), 0) * output for start, end, output in spans) / 3600
        )


def _rated_output(definition: PlantDefinition, point: str, seed: int, name: str) -> float:
    """What the plant of this seed gives at an operating point while it is new."""
    step_s = _RATING_S * definition.model.time_scale / _RATING_SAMPLES
    samples = []
    with closing(build_plant(definition, point, seed)) as plant:
        for _ in range(_RATING_SAMPLES):
            plant.advance(step_s)
            samples.append(plant.truth()[name])
    return fmean(samples[_RATING_SAMPLES // 2 :])


def draw_demand(seed: int, config: Config, definition: PlantDefinition) -> Demand:
    """A demand for the longest run that there can be, so that more days can be added to a finished one.

    It is for any output if the controller takes outputs as targets, and else for those of the running points.
    """
    draw, model = random.Random(f"{seed} demand"), definition.model
    name, channel = demanded_output(config, definition), TargetReader(config).output
    points = operating_points(definition, running=True)
    rated = {point: _rated_output(definition, point, seed, name) for point in {*points, model.starts_at}}
    lowest, highest = min(rated[point] for point in points), max(rated[point] for point in points)
    demand = Demand([0.0], [rated[model.starts_at]], [model.starts_at])
    while demand.times_s[-1] < MAX_DURATION_S and len(demand.times_s) < MOST_ROWS:
        demand.times_s.append(demand.times_s[-1] + round(draw.uniform(*_STANDS_S) * max(model.time_scale, 1)))
        if channel:
            output = float(f"{lowest + (highest - lowest) * draw.uniform(*_OUTPUT_SHARES):.4g}")
            target = f"{output:g} {channel.unit}"
        else:
            target = draw.choice(points)
            output = rated[target]
        demand.outputs.append(output)
        demand.targets.append(target)
    return demand


def requests_for(demand: Demand, config: Config, definition: PlantDefinition, schedule: Path) -> list[Fields]:
    """A person allows every running point, once, and leaves. From then on the targets come by themselves.

    With a section `dispatch` they are a dated schedule, which this writes to the given file.
    """
    first_s = _FIRST_REQUEST_PERIODS * config.period_s
    rows = list(zip([first_s, *demand.times_s[1:]], demand.targets, strict=True))
    if config.dispatch:
        with replacing(schedule) as scratch:
            scratch.write_text("time_s,target\n" + "".join(f"{at_s:.10g},{text}\n" for at_s, text in rows))
        return [{"at_s": first_s, "schedule": schedule}, {"at_s": first_s, "action": "follow"}]
    allowed = [{"at_s": first_s, "target": point} for point in operating_points(definition, running=True)]
    return [*allowed, *({"at_s": at_s, "target": text, "automatic": True} for at_s, text in rows)]
