"""The shipped diagnosis file, against simulated plants that it was not fitted to."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks.healthy_detectors import count_alarms, watch
from benchmarks.room_study import measure
from smr_edge.config.controller import load_config
from smr_edge.core.frame import Quality
from smr_edge.diagnosis.detection.detector import Detector
from smr_edge.diagnosis.validation.validator import Validator
from smr_sim.faults import Fault
from smr_sim.missions import Mission, accident_mission, random_mission, record_mission
from smr_sim.pwr.faults import ACCIDENTS
from smr_training.shipped.anomaly import fit_reference_balances
from smr_training.shipped.room import INPUTS, TARGET, healthy_rooms


def recorded(missions):
    values = np.stack([record_mission(mission).values for mission in missions], axis=1)
    return np.arange(1.0, len(values) + 1), values, 1.0


def steady(seed, **fault):
    return Mission(seed, "power_75", 1200, np.zeros((0, 11)), (Fault(onset_s=900, **fault),))


def test_manoeuvres_raise_nothing():
    counts = count_alarms(*recorded(random_mission(seed, 2400) for seed in range(7000, 7012)))
    assert counts == {"sensor_failed": 0, "anomaly_events": 0, "hours": 8}


def test_no_accident_is_called_a_sensor_failure_but_a_stuck_sensor_is():
    missions = [accident_mission(7100 + seed, kind, 100, 200) for kind in ACCIDENTS for seed in range(2)]
    stuck = Fault(kind="sensor_stuck", target="boron_ppm", onset_s=50)
    counts = count_alarms(*recorded([*missions, replace(random_mission(7100, 300), faults=(stuck,))]))
    assert counts["sensor_failed"] == counts["sensor_failed:boron_ppm"] == 1 and counts["anomaly_events"]


def test_small_faults_are_found_and_named():
    faults = {
        "containment_activity": {"kind": "coolant_leak", "severity": 0.005},
        "steam_activity": {"kind": "tube_rupture", "severity": 0.002},
        "steam_mass": {"kind": "steam_line_break", "severity": 0.04},
        "heat_transfer": {"kind": "fouling", "severity": 0.8},
        "room_heating": {"kind": "room_steam_leak", "severity": 0.1},
        "reactivity": {"kind": "rod_drop", "severity": 0.1},
        "hot_leg_temp_c": {"kind": "sensor_bias", "target": "hot_leg_temp_c", "severity": 4},
        "neutron_power_pct": {"kind": "sensor_bias", "target": "neutron_power_pct", "severity": -8},
    }
    missions = [steady(7200 + run, **fault) for run, fault in enumerate(faults.values())]
    named = [set() for _ in faults]
    for _, detector in watch(load_config(None), *recorded(missions)):
        for run, names in enumerate(named):
            names |= {e.source if e.blame == "process" else e.channels[0] for e in detector.anomalies(run)}
    assert [culprit for culprit, names in zip(faults, named, strict=True) if culprit not in names] == []


def test_a_failed_thermometer_gets_a_virtual_value_near_the_truth():
    config = load_config(None)
    recording = record_mission(steady(7300, kind="sensor_bias", target="hot_leg_temp_c", severity=20))
    validator, row = (
        Validator(config.plant, config.diagnosis, 1.0),
        config.plant.channel_index["hot_leg_temp_c"],
    )
    for time_s, sample in zip(recording.time_s, recording.values, strict=True):
        values, quality, _ = validator.check(time_s, sample, np.zeros(len(sample), np.uint8))
    assert np.flatnonzero(quality).tolist() == [row] and quality[row] == Quality.VIRTUAL
    assert values[row] == pytest.approx(recording.truth[-1, row], abs=1.5)


def test_both_room_models_see_two_kelvin_once_they_have_settled():
    config, history = load_config(None), healthy_rooms([7400], 700)
    values = np.full((700, len(config.plant.channels)), np.nan)
    for name in (TARGET, *INPUTS):
        values[:, config.plant.channel_index[name]] = history.numbers(name)
    values[650:, config.plant.channel_index[TARGET]] += 2.5
    detector, sources = Detector(config.plant, config.diagnosis, 3600.0), []
    for hour, sample in enumerate(values):
        detector.advance(3600.0 * hour, sample, np.isnan(sample).astype(np.uint8))
        sources.append({event.source for event in detector.anomalies()} & {"room", "room_network"})
    assert not any(sources[:650]) and sources[-1] == {"room", "room_network"}


def test_the_room_study_finds_what_was_planted():
    assert "4 of 4 planted events found by both models; 0 other events" in measure(7500, None, hours=5000)


def test_no_accident_is_blamed_on_a_sensor():
    missions = [accident_mission(7600 + seed, kind, 200, 200) for kind in ACCIDENTS for seed in range(3)]
    blames = set()
    for _, detector in watch(load_config(None), *recorded(missions)):
        blames |= {event.blame for run in range(len(missions)) for event in detector.anomalies(run)}
    assert blames == {"process"}


def test_the_shipped_balances_can_be_fitted_again():
    config = load_config(None).diagnosis
    fit = fit_reference_balances(config, 1.4, plants=4, hours=1)
    assert fit.coefficients["outdoor_2d"] == pytest.approx(config.coefficients["outdoor_2d"], rel=0.05)
    assert {"room", "mass"} <= fit.limits.keys()
