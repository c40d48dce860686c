"""Fast ramps and failed instruments, where the reference plant's symptoms are nearest their limits."""

import pytest

from benchmarks.healthy_detectors import count_symptoms
from smr_edge.config.controller import load_config
from smr_edge.diagnosis.detection.balances import Balances
from smr_sim.missions import random_mission, record_mission
from smr_sim.plant import Plant
from smr_sim.scenario import Scenario
from smr_tools.rig.lockstep import Lockstep

UP, DOWN = ("low_power", "power_75"), ("half_power", "low_power")


def biased(channel, size):
    return {"kind": "sensor_bias", "target": channel, "onset_s": 20, "severity": size}


def away(channel):
    return {"kind": "sensor_dropout", "target": channel, "onset_s": 10, "duration_s": 150}


@pytest.mark.parametrize(
    ("seed", "ramp", "at_s", "fault"),
    [
        (3, DOWN, 60, away("control_bank_pct")),
        (5, UP, 110, away("core_exit_temp_c")),
        (3, UP, 60, biased("startup_rate_dpm", -1)),
        (5, UP, 60, biased("core_exit_temp_c", -3.8)),
        (3, UP, 60, biased("cold_leg_temp_c", -3.6)),
        (3, UP, 60, biased("control_bank_pct", 2)),
        (3, UP, 60, biased("neutron_power_pct", 8)),
    ],
)
def test_it_shuts_nothing_down(seed, ramp, at_s, fault):
    scenario = {"name": "one", "seed": seed, "initial": ramp[0], "duration_s": 260, "faults": [fault]}
    scenario["requests"] = [{"at_s": at_s, "target": ramp[1], "mode": "maneuver"}]
    scenario["expect"] = [{"state": "shutdown", "never": True}]
    assert Lockstep(Scenario.model_validate(scenario), load_config()).run().problems == []


def test_a_fast_climb_straight_after_a_run_back_is_no_slipping_rod():
    recording = record_mission(random_mission(100063, 4500))
    counts = count_symptoms(recording.values[:, None], recording.setpoints[:, None], 1.0)
    assert set(counts.values()) == {0}


def test_a_bank_reading_that_jumps_does_not_run_the_plant_back():
    jump = biased("control_bank_pct", 3) | {"onset_s": 140}
    scenario = {"name": "jump", "seed": 12, "initial": "power_75", "duration_s": 260, "faults": [jump]}
    scenario["expect"] = [{"state": "run_back", "never": True}]
    assert (
        Lockstep(Scenario.model_validate(scenario), load_config(None, {"period_s": 1})).run().problems == []
    )


def test_a_bank_reading_that_jumped_is_not_taken_for_a_slipping_rod_a_month_later():
    config, values = load_config(), Plant().frame().values
    balances = Balances(list(config.plant.channel_index), config.diagnosis, 1.0)
    balances.step(1.0, values)
    balances.step(1.0, values)
    values[config.plant.channel_index["control_bank_pct"]] += 8
    for elapsed_s in (1.0, 1.0, 30 * 86400.0):
        balances.step(elapsed_s, values)
    assert not balances.process[balances.names.index("rod_position")]


@pytest.mark.parametrize(("lapses_s", "condition"), [(None, "unknown"), (60, "low_power")])
def test_the_classifier_stops_reading_an_instrument_whose_alarm_has_lapsed(lapses_s, condition):
    fault = biased("containment_pressure_kpa", 680) | {"onset_s": 250}
    scenario = {"name": "wrong", "seed": 134, "initial": "low_power", "duration_s": 800, "faults": [fault]}
    scenario["requests"] = [{"at_s": 1, "target": "power_30", "mode": "maneuver"}]
    scenario["expect"] = [{"condition": condition}]
    rows = {"contradicted": {"lapses_s": lapses_s}, "anomaly": {"lapses_s": lapses_s}}
    config = load_config(None, {"period_s": 1, "supervision": {"consequences": rows}})
    assert Lockstep(Scenario.model_validate(scenario), config).run().problems == []


def flies(initial, target, duration_s, *faults, seed=3, at_s=200):
    scenario = {
        "name": "failed",
        "seed": seed,
        "initial": initial,
        "duration_s": duration_s,
        "faults": faults,
    }
    scenario["requests"] = [{"at_s": at_s, "target": target, "mode": "maneuver"}]
    scenario["expect"] = [{"state": ["run_back", "shutdown"], "never": True}, {"reaches": target}]
    return (
        Lockstep(Scenario.model_validate(scenario), load_config(None, {"period_s": 1})).run().problems == []
    )


def test_a_flux_reading_that_fails_at_standby_does_not_keep_the_plant_from_arriving():
    flux = biased("neutron_power_pct", -5) | {"onset_s": 400}
    assert flies("hot_standby", "house_load", 1100, flux, at_s=650)


def test_more_steam_than_feedwater_is_no_steam_leak():
    bypass = {"kind": "sensor_dropout", "target": "bypass_valve_pct", "onset_s": 10}
    assert flies("power_30", "low_power", 450, bypass, biased("steam_flow_kg_s", 12) | {"onset_s": 100})


def test_a_virtual_flow_shows_no_blockage_at_low_power():
    flow = {"kind": "sensor_dropout", "target": "primary_flow_kg_s", "onset_s": 150}
    assert flies("full_power", "low_power", 1400, flow, seed=2100013)
