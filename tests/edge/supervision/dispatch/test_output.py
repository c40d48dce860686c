"""Targets in the output's unit, and a meter that cannot be trusted."""

import pytest

from support.dispatch import Generator, written


def test_an_output_is_met_and_kept_as_the_plant_fouls(loop):
    loop.run(2)
    assert loop.ask("target", "30 MWe").accepted
    loop.run(150)
    assert loop.kiln.power == pytest.approx(30, abs=0.15)
    for _ in range(8):
        loop.kiln.efficiency -= 0.01
        loop.run(60)
    assert loop.kiln.power == pytest.approx(30, abs=0.15)
    assert loop.kiln.setpoints[0] == pytest.approx(33 / 0.4 / 0.92, abs=0.4)


def test_a_meter_that_fails_low_does_not_drive_the_plant_up(loop):
    loop.run(2)
    loop.ask("target", "21 MW")
    loop.run(60)
    loop.kiln.efficiency = 0.6
    assert loop.run(200).setpoints[0] == pytest.approx(60, abs=0.5)
    assert loop.active == ["output_missed:power"]


def test_a_frozen_meter_does_not_drive_the_plant_up(loop, monkeypatch):
    loop.run(60)
    monkeypatch.setattr(Generator, "power", 21.0)
    loop.ask("target", "22 MW")
    assert 62 < loop.run(600).setpoints[0] < 66
    assert loop.active == ["output_missed:power"]


def test_a_low_first_reading_of_the_output_is_not_kept(loop):
    loop.kiln.efficiency = 0.13  # 0.12 MW, as just after the breaker has closed
    loop.run(1)
    loop.kiln.efficiency = 1.0
    loop.run(40)
    loop.ask("target", "23 MW")
    loop.run(120)
    assert loop.kiln.power == pytest.approx(23, abs=0.15)
    assert max(written(loop)) < 66


def test_a_meter_that_drifts_slowly_raises_the_plant_by_a_tenth_of_its_range_at_most(loop):
    loop.run(2)
    loop.ask("target", "21 MW")
    loop.run(60)
    for _ in range(25):
        loop.kiln.efficiency -= 0.01
        loop.run(45)
    assert 65 < max(written(loop)) < 70 and loop.active == ["output_missed:power"]
