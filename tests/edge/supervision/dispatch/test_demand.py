"""Following a demand channel, which may be lost, absurd or noisy."""

import math
import random

import pytest

from support.dispatch import Generator, dispatching, turns, written


def test_a_demand_in_the_outputs_unit(tmp_path):
    loop = dispatching(tmp_path, demand="wanted_kw")
    loop.kiln.wanted = lambda time_s: 12.0
    loop.run(200)
    assert loop.kiln.power == pytest.approx(12, abs=0.15)


def test_a_ramping_demand_is_followed_without_turning_back(following):
    following.kiln.wanted = lambda time_s: min(60 + 0.1 * (time_s - 12), 90)
    following.run(200)
    assert (following.last.setpoints[0], following.active) == (pytest.approx(79, abs=1.5), [])
    assert following.run(150).setpoints[0] == pytest.approx(90, abs=0.5)
    assert turns(written(following)) == 0


@pytest.mark.parametrize(
    ("signal", "most_turns", "cause"),
    [
        (lambda time_s: math.nan, 0, "no good reading"),
        (lambda time_s: 400.0, 0, "far outside"),
        (lambda time_s: random.Random(time_s).gauss(60, 5), 3, "noisy"),
        (lambda time_s: 60 + 10 * math.sin(time_s / 10), 5, "turned more than"),
    ],
)
def test_a_bad_demand_is_an_alarm_and_the_plant_does_not_hunt(following, signal, most_turns, cause):
    following.kiln.wanted = signal
    following.run(1500)
    (alarm,) = [alarm for alarm in following.last.alarms if alarm.active]
    assert alarm.name == "demand_failed:wanted" and cause in alarm.message
    assert turns(written(following)) <= most_turns


def test_a_glitch_or_small_noise_in_the_demand_moves_nothing(following):
    following.kiln.wanted = lambda time_s: 95.0 if 50 < time_s < 53 else random.Random(time_s).gauss(60, 0.15)
    following.run(600)
    assert (set(written(following)), following.active) == ({60}, [])


def test_a_demand_that_cannot_be_converted_is_an_alarm(tmp_path, monkeypatch):
    loop = dispatching(tmp_path, demand="wanted_kw")
    loop.kiln.wanted = lambda time_s: 12.0
    monkeypatch.setattr(Generator, "power", 0.0)
    assert (loop.run(130).setpoints[0], loop.active) == (60, ["output_missed:power"])
