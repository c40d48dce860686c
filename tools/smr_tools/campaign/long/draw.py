"""What befalls the plant of a long campaign: ageing, failed instruments, link faults and restarts.

Each has a random stream of its own, so the first days are the same however many follow.
"""

import math
import random
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from smr_sim.definition import PlantDefinition
from smr_sim.faults import LINK_FAULTS
from smr_sim.scenario import Scenario
from smr_tools.campaign.draw import Fields, ScenarioDraw

DAY_S = 86400.0
_YEAR_S = 365.25 * DAY_S
_MOST_DRIFT_DEVIATIONS = 2.0
_RESTARTS_A_DAY = 1 / 3
_RESTART_S = (5.0, 120.0)  # how long the box is down
# A link fault or a restart takes at most this share of the silence after which the plant shuts itself down.
_WATCHDOG_SHARE = 0.5
# As shares of the day. They lie apart, so that two silences never add up.
_LINK_FAULT_TIMES, _RESTART_TIMES = (0.01, 0.59), (0.6, 0.99)


@dataclass(frozen=True)
class Rates:
    """How quickly things go wrong."""

    failure_days: float = 10.0  # the mean time from one instrument's failure to the next's
    ageing_speed: float = 1.0  # multiplies the model file's `ageing`


def _ageing(seed: int, definition: PlantDefinition, speed: float) -> Iterator[Fields]:
    ageing, draw = definition.model.ageing, random.Random(f"{seed} ageing")
    if not speed:
        return
    for kind, severity_a_year in ageing.faults.items():
        yield {"kind": kind, "ramp_s": _YEAR_S / (speed * severity_a_year)}
    for channel in definition.plant.channels:
        deviations = min(max(draw.gauss(), -_MOST_DRIFT_DEVIATIONS), _MOST_DRIFT_DEVIATIONS)
        a_year = speed * deviations * ageing.drift_uncertainties * channel.uncertainty
        if a_year and not channel.discrete:
            yield {"kind": "sensor_drift", "target": channel.name, "severity": a_year * 3600 / _YEAR_S}


def _failures(seed: int, definition: PlantDefinition, mean_s: float, duration_s: float) -> list[Fields]:
    """Instruments fail at random times, each at most once. None fails at time 0, as ageing begins then."""
    choices = ScenarioDraw(f"{seed} failures", definition)
    failures: list[Fields] = []
    time_s = 0.0
    for _ in definition.plant.channels:
        time_s += choices.random.expovariate(1 / mean_s)
        failures.append(choices.sensor_fault(failures) | {"onset_s": math.floor(time_s) + 1})
    return [failure for failure in failures if failure["onset_s"] < duration_s]


def _outages(seed: int, day: int, definition: PlantDefinition) -> tuple[Fields, list[Fields]]:
    """One day's link fault, and the actions of its restart if it has one."""
    choices = ScenarioDraw(f"{seed} day {day}", definition)
    draw, longest_s = choices.random, _WATCHDOG_SHARE * definition.model.watchdog.shutdown_after_s
    link_fault = choices.link_fault(draw.choice(LINK_FAULTS))
    link_fault["onset_s"] = round((day + draw.uniform(*_LINK_FAULT_TIMES)) * DAY_S)
    link_fault["duration_s"] = min(link_fault["duration_s"], longest_s)
    if draw.random() > _RESTARTS_A_DAY:
        return link_fault, []
    stop_s = round((day + draw.uniform(*_RESTART_TIMES)) * DAY_S)
    start_s = stop_s + min(round(draw.uniform(*_RESTART_S)), longest_s)
    return link_fault, [
        {"at_s": stop_s, "do": "stop_controller"},
        {"at_s": start_s, "do": "start_controller"},
    ]


def _after_restarts(request: Fields, actions: list[Fields], period_s: float) -> Fields:
    """A box takes up a daily target that came due while it was down, so such a request comes afterwards."""
    for stop, start in zip(actions[::2], actions[1::2], strict=True):
        if stop["at_s"] - period_s <= request["at_s"] <= start["at_s"]:
            return request | {"at_s": start["at_s"]}
    return request


def draw_long_scenario(
    seed: int, days: int, rates: Rates, definition: PlantDefinition, requests: list[Fields], period_s: float
) -> Scenario:
    """The whole life of one plant, as a scenario that `smr hil` can repeat."""
    duration_s = days * DAY_S
    outages = [_outages(seed, day, definition) for day in range(days)]
    actions = [action for _, restart in outages for action in restart]
    requests = [_after_restarts(each, actions, period_s) for each in requests if each["at_s"] < duration_s]
    scenario: dict[str, Any] = {"name": f"long-{seed}", "seed": seed, "duration_s": duration_s}
    scenario |= {"requests": requests, "actions": actions, "expect": [{"state": "shutdown", "never": True}]}
    scenario["faults"] = [
        *_ageing(seed, definition, rates.ageing_speed),
        *_failures(seed, definition, rates.failure_days * DAY_S, duration_s),
        *(link_fault for link_fault, _ in outages),
    ]
    return Scenario.model_validate(scenario)
