import pytest

from smr_edge.config.controller import load_config
from smr_sim.definition import load_definition
from smr_sim.scenario import Scenario
from smr_tools.campaign.comparison import CampaignResult, fixed_sequence, trips_after
from smr_tools.campaign.runs import summary
from smr_tools.rig.lockstep import Lockstep

CLIMB = {"initial": "low_power", "requests": [{"at_s": 1, "target": "power_75", "mode": "maneuver"}]}
SPARE_SENSOR = {"kind": "sensor_dropout", "target": "outdoor_temp_c", "onset_s": 10}


@pytest.mark.parametrize(
    ("faults", "hold_trips", "shutdown_trips"),
    [
        ([], False, False),
        ([{"kind": "coolant_leak", "onset_s": 20}], True, True),
        ([{"kind": "rod_withdrawal", "severity": 0.5, "onset_s": 20}], True, False),
        ([{"kind": "steam_line_break", "severity": 0.2, "onset_s": 500}], False, True),
        # The same rod trips the plant at the power that was asked for, and not at the one it started from.
        ([{"kind": "rod_drop", "severity": 0.5, "onset_s": 10}], False, False),
        ([SPARE_SENSOR, {"kind": "rod_drop", "severity": 0.5, "onset_s": 500}], True, False),
    ],
)
def test_what_a_hold_or_a_shutdown_at_the_onset_comes_to(faults, hold_trips, shutdown_trips):
    scenario = Scenario.model_validate(CLIMB | {"name": "climb", "duration_s": 900, "faults": faults})
    config = fixed_sequence(load_config())
    assert trips_after(scenario, config, {}, load_definition()) == hold_trips
    assert trips_after(scenario, config, config.guard.shutdown, load_definition()) == shutdown_trips


def test_the_fixed_sequence_has_no_model_and_no_governor():
    config = fixed_sequence(load_config())
    assert not (config.classifier or config.stages or config.constraints or config.margins.names)


def test_the_summary_counts_every_trip_and_says_which_could_be_helped():
    def accident(trip, baseline_trip, hold_trips, shutdown_trips):
        flags = (trip, baseline_trip, hold_trips, shutdown_trips)
        return CampaignResult(1, "accident", 3600, True, True, True, *flags, 1.0, 2.0, [])

    lines = summary(
        [
            accident("leak", "leak", True, True),
            accident("steam", None, False, True),
            accident(None, "rate", True, False),
            accident(None, "rate", True, False),
        ],
        load_definition(),
    )
    assert lines[2].endswith("caused: 1") and lines[3].endswith(": 1")
    assert lines[8].startswith("trips: 2, against 3") and lines[9].endswith(": 1, against 2")


def test_a_fault_does_not_excuse_a_trip_that_came_before_it():
    plunge = {"shutdown": {"power_demand_pct": 60, "reactor_mode": 1, "turbine_mode": 2}}
    always = {"limits": {"high": {"kind": "accident", "channel": "neutron_power_pct", "max": 50}}}
    config = fixed_sequence(load_config(None, {"supervision": always, "guard": plunge}))
    faults = [SPARE_SENSOR | {"onset_s": 150}]
    scenario = Scenario.model_validate({"name": "plunge", "duration_s": 200, "faults": faults})
    run = Lockstep(scenario, config)
    run.run()
    assert run.player.plant.trip_cause == "power rate high"
    assert not trips_after(scenario, config, {}, load_definition())
