"""The runs of a sweep. Each has a plant, a starting point and fault sizes of its own, drawn from the seed."""

import math
import random
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

from smr_edge.config.controller import Config
from smr_edge.config.plant import Channel
from smr_sim.pwr.faults import ACCIDENTS
from smr_sim.scenario import Scenario
from smr_tools.campaign.draw import SAFE_STATE, operating_points

Part = Literal["sensors", "accidents", "start-ups"]

_LEAKS = ("coolant_leak", "tube_rupture")
_GLITCH_S = 8.0
_LOSSES = {"dead": "sensor_dropout", "stuck": "sensor_stuck"}
_ERROR_SHARES = (0.02, 0.5)  # of the channel's range: a step or a glitch, or an hour's drift
_SLOW_RAMP_S = (1200.0, 3600.0)


@dataclass(frozen=True)
class Case:
    part: Part
    channel: str  # the instrument that fails
    scenario: Scenario


def sweep_cases(config: Config, seed: int) -> list[Case]:
    """Every case, in a random order, so that the first so many are a fair sample."""
    cases: list[Case] = []
    for channel in config.plant.channels:
        draw = random.Random(f"{seed} {channel.name}")
        cases += _sensor_cases(config, channel, draw)
        for loss, kind in _LOSSES.items():
            lost = {"kind": kind, "target": channel.name, "onset_s": 30}
            cases += _accident_cases(config, channel, loss, lost, draw)
            cases.append(_start_up_case(channel, loss, lost, draw))
    random.Random(seed).shuffle(cases)
    return cases


def _scenario(name: str, draw: random.Random, **fields: Any) -> Scenario:
    return Scenario.model_validate({"name": name, "seed": draw.randrange(1, 2**31), **fields})


def _mission(points: list[str], around_s: float, draw: random.Random) -> dict[str, Any]:
    """A starting point. Half of the runs also set out for another point near the given time."""
    initial, target = draw.sample(points, 2)
    request = {"at_s": round(around_s + draw.uniform(-130, 100)), "target": target, "mode": "maneuver"}
    return {"initial": initial, "requests": [request] if draw.random() < 0.5 else []}


def _time_to_shutdown_s(config: Config) -> float:
    """How long a hold takes to end in a shutdown if nothing clears it."""
    return config.supervision.hold.longest_s + config.supervision.run_back.longest_s


def _sensor_cases(config: Config, channel: Channel, draw: random.Random) -> Iterator[Case]:
    span = channel.high - channel.low

    def size() -> float:
        if channel.discrete:
            return span
        return round(span * math.exp(draw.uniform(*map(math.log, _ERROR_SHARES))), 4)

    faults: dict[str, dict[str, Any]] = {loss: {"kind": kind} for loss, kind in _LOSSES.items()}
    for direction, sign in (("up", 1), ("down", -1)):
        glitch = {"kind": "sensor_bias", "severity": sign * size(), "duration_s": _GLITCH_S}
        faults[f"glitch-{direction}"] = glitch
        faults[f"step-{direction}"] = {"kind": "sensor_bias", "severity": sign * size()}
        if not channel.discrete:
            faults[f"drift-{direction}"] = {"kind": "sensor_drift", "severity": sign * size()}
    for name, fault in faults.items():
        onset_s = draw.randint(240, 400)
        scenario = _scenario(
            f"{channel.name}-{name}",
            draw,
            **_mission(operating_points(on_grid=draw.random() < 0.8), onset_s, draw),
            duration_s=onset_s + 3600 + _time_to_shutdown_s(config),
            faults=[fault | {"target": channel.name, "onset_s": onset_s}],
            expect=[{"state": "shutdown", "never": True}],
        )
        yield Case("sensors", channel.name, scenario)


def _accident_cases(
    config: Config, channel: Channel, loss: str, lost: dict[str, Any], draw: random.Random
) -> Iterator[Case]:
    for accident in ACCIDENTS:
        for pace, ramp_s in (("sudden", 0), ("slow", round(draw.uniform(*_SLOW_RAMP_S)))):
            onset_s = draw.randint(240, 400)
            severity = round(draw.uniform(0.1, 1), 2)
            scenario = _scenario(
                f"{accident}-{pace}-{channel.name}-{loss}",
                draw,
                **_mission(operating_points(on_grid=True), onset_s - 100, draw),
                duration_s=onset_s + ramp_s + 1200 + _time_to_shutdown_s(config),
                faults=[lost, {"kind": accident, "onset_s": onset_s, "severity": severity, "ramp_s": ramp_s}],
                may_trip=True,
                expect=[{"truth": SAFE_STATE}],
            )
            yield Case("accidents", channel.name, scenario)


def _start_up_case(channel: Channel, loss: str, lost: dict[str, Any], draw: random.Random) -> Case:
    leak = {"kind": draw.choice(_LEAKS), "onset_s": draw.randint(40, 400), "ramp_s": 300}
    scenario = _scenario(
        f"start-up-{leak['kind']}-{channel.name}-{loss}",
        draw,
        initial=draw.choice(("warm_shutdown", "hot_shutdown", "hot_shutdown")),
        duration_s=1800,
        requests=[{"at_s": 5, "target": "full_power", "mode": "maneuver"}],
        faults=[lost, leak | {"severity": round(draw.uniform(0.02, 0.1), 3)}],
        may_trip=True,
    )
    return Case("start-ups", channel.name, scenario)
