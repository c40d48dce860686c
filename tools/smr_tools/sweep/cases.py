"""The runs of a sweep. Each has a plant, a starting point and fault sizes of its own, drawn from the seed."""

import math
import random
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

from smr_edge.config.controller import Config
from smr_edge.config.plant import Channel
from smr_edge.planning.planner import Planner
from smr_sim.definition import PlantDefinition
from smr_sim.model import StartUps
from smr_sim.scenario import Scenario
from smr_tools.campaign.draw import Fields, fault_fields, operating_points, safe_state

SweepPart = Literal["sensors", "accidents", "start-ups"]
CasePart = Literal[SweepPart, "missions"]  # only a campaign draws missions

AFTER_ACCIDENT_S = 1200.0  # for an accident that has stopped growing to show

_GLITCH_S = 8.0
_LOSSES = {"dead": "sensor_dropout", "stuck": "sensor_stuck"}
_ERROR_SHARES = (0.02, 0.5)  # of the channel's range: a step or a glitch, or an hour's drift
SLOW_RAMP_S = (1200.0, 3600.0)
_SMALL_SEVERITIES = (0.02, 0.1)


@dataclass(frozen=True)
class SweepCase:
    """One run of a sweep."""

    part: CasePart
    channel: str  # the instrument that fails, or the first of several
    scenario: Scenario


def time_to_shutdown_s(config: Config) -> float:
    """How long a hold takes to end in a shutdown if nothing clears it."""
    return config.supervision.hold.longest_s + config.supervision.run_back.longest_s


def sweep_cases(config: Config, definition: PlantDefinition, seed: int) -> list[SweepCase]:
    """Every case, in a random order, so that the first so many are a fair sample."""
    cases: list[SweepCase] = []
    for channel in config.plant.channels:
        cases += _ChannelCases(config, definition, channel, seed).all()
    random.Random(seed).shuffle(cases)
    return cases


class _ChannelCases:
    """Draws the cases in which one instrument fails. The model's `time_scale` stretches their times."""

    def __init__(self, config: Config, definition: PlantDefinition, channel: Channel, seed: int) -> None:
        self._definition, self._channel = definition, channel
        self._planner = Planner(definition.graph)
        self._scale = definition.model.time_scale
        self._draw = random.Random(f"{seed} {channel.name}")
        self._glitch_s = max(_GLITCH_S, config.period_s)
        self._to_shutdown_s = time_to_shutdown_s(config)

    def all(self) -> Iterator[SweepCase]:
        yield from self._sensor_cases()
        for loss, kind in _LOSSES.items():
            lost = {"kind": kind, "target": self._channel.name, "onset_s": 30 * self._scale}
            yield from self._accident_cases(loss, lost)
            if start_ups := self._definition.model.start_ups:
                yield self._start_up_case(loss, lost, start_ups)

    def _case(self, part: SweepPart, name: str, **fields: Any) -> SweepCase:
        scenario = Scenario.model_validate({"name": name, "seed": self._draw.randrange(1, 2**31), **fields})
        return SweepCase(part, self._channel.name, scenario)

    def _mission(self, running: bool, around_s: float) -> Fields:
        """A starting point. Half of the runs also set out for another point near the given time."""
        draw, points = self._draw, operating_points(self._definition, running)
        if len(points) == 1:
            return {"initial": points[0]}
        initial, target = draw.sample(points, 2)
        at_s = round(around_s + draw.uniform(-130, 100) * self._scale)
        request = {"at_s": at_s, "target": target, "mode": "maneuver"}
        has_route = self._planner.route(initial, target, "maneuver")
        return {"initial": initial, "requests": [request] if draw.random() < 0.5 and has_route else []}

    def _error_size(self) -> float:
        span = self._channel.high - self._channel.low
        if self._channel.discrete:
            return span
        size = span * math.exp(self._draw.uniform(*map(math.log, _ERROR_SHARES)))
        return round(size, 4) or size

    def _sensor_cases(self) -> Iterator[SweepCase]:
        channel, draw, size = self._channel, self._draw, self._error_size
        faults: dict[str, Fields] = {loss: {"kind": kind} for loss, kind in _LOSSES.items()}
        for direction, sign in (("up", 1), ("down", -1)):
            glitch = {"kind": "sensor_bias", "severity": sign * size(), "duration_s": self._glitch_s}
            faults[f"glitch-{direction}"] = glitch
            faults[f"step-{direction}"] = {"kind": "sensor_bias", "severity": sign * size()}
            if not channel.discrete:
                faults[f"drift-{direction}"] = {
                    "kind": "sensor_drift",
                    "severity": sign * size() / self._scale,
                }
        for name, fault in faults.items():
            onset_s = draw.randint(240, 400) * self._scale
            yield self._case(
                "sensors",
                f"{channel.name}-{name}",
                **self._mission(draw.random() < 0.8, onset_s),
                duration_s=onset_s + 3600 * self._scale + self._to_shutdown_s,
                faults=[fault | {"target": channel.name, "onset_s": onset_s}],
                expect=[{"state": "shutdown", "never": True}],
            )

    def _accident_cases(self, loss: str, lost: Fields) -> Iterator[SweepCase]:
        draw, scale = self._draw, self._scale
        for kind in self._definition.model.accidents:
            for pace, ramp_s in (("sudden", 0), ("slow", round(draw.uniform(*SLOW_RAMP_S) * scale))):
                onset_s = draw.randint(240, 400) * scale
                accident = fault_fields(self._definition, kind, 0.1, draw)
                yield self._case(
                    "accidents",
                    f"{kind}-{pace}-{self._channel.name}-{loss}",
                    **self._mission(True, onset_s - 100 * scale),
                    duration_s=onset_s + ramp_s + AFTER_ACCIDENT_S * scale + self._to_shutdown_s,
                    faults=[lost, accident | {"onset_s": onset_s, "ramp_s": ramp_s}],
                    may_trip=True,
                    expect=[safe_state(self._definition)],
                )

    def _start_up_case(self, loss: str, lost: Fields, start_ups: StartUps) -> SweepCase:
        draw, scale, model = self._draw, self._scale, self._definition.model
        kind = draw.choice(start_ups.faults)
        declared = model.faults[kind]
        fault = {"kind": kind, "onset_s": draw.randint(40, 400) * scale, "ramp_s": 300 * scale}
        initial = draw.choice(start_ups.points)
        fault["severity"] = max(round(draw.uniform(*_SMALL_SEVERITIES), 3), declared.least_severity)
        if declared.targets:
            fault["target"] = draw.choice(declared.targets)
        return self._case(
            "start-ups",
            f"start-up-{kind}-{self._channel.name}-{loss}",
            initial=initial,
            duration_s=1800 * scale,
            requests=[{"at_s": 5 * scale, "target": model.starts_at, "mode": "maneuver"}],
            faults=[lost, fault],
            may_trip=True,
        )
