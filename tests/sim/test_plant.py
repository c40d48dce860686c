import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from smr_edge.core.errors import InputError
from smr_edge.core.frame import Command, Quality
from smr_sim.faults import Fault
from smr_sim.missions import accident_mission, random_mission, record_mission
from smr_sim.plant import OutOfRange, Plant
from smr_sim.pwr.faults import ACCIDENTS, ACTUATORS
from smr_sim.pwr.physics.labels import CONDITIONS
from smr_sim.pwr.reference import reference_graph, reference_plant
from smr_sim.pwr.room import room_history

AT = reference_plant().channel_index
HALF = (50.0, 284.1, 12.755, 1.0, 2.0)


def after(duration_s, *faults, **options):
    plant = Plant(faults=faults, **options)
    plant.advance(duration_s)
    return plant


@pytest.mark.parametrize("name", reference_graph().nodes)
def test_every_operating_point_holds_on_a_plant_that_is_not_nominal(name):
    node, plant = reference_graph().nodes[name], Plant(name, seed=11)
    rows = plant.record(600, 1.0)
    for channel, band in node.arrive.items():
        assert band.min <= rows[:, AT[channel]].min() <= rows[:, AT[channel]].max() <= band.max
    assert (plant.label(), plant.trip_cause) == (node.condition, None)


@settings(max_examples=15)
@given(st.integers(1, 10**6), st.sampled_from([None, *ACCIDENTS]))
def test_mass_and_energy_balance(seed, accident):
    mission = accident_mission(seed, accident) if accident else random_mission(seed, 3600)
    plant = Plant(mission.initial, seed, faults=mission.faults)
    plant.record(1, mission.duration_s, mission.ramps)
    true = plant.truth()
    assert (true["mass_error_kg"], true["energy_error_mj"]) == pytest.approx((0, 0), abs=1e-3)
    assert accident or plant.trip_cause is None


@pytest.mark.parametrize("seed", [0, 5, 8])
def test_the_fastest_heat_up_leads_straight_to_criticality(seed):
    hot = [284.1, 12.755]
    ramps = [
        [0, 0, 200, 5, 0, 0, 1, 0.0135, 3.4e-4, 9, 9],
        [8950, 0, *hot, 0, 0, 1, 0.0135, 1.25e-3, 9, 9],
        [15200, 2, *hot, 1, 0, 1, 1, 1, 9, 9],
    ]
    plant = Plant("cold_shutdown", seed)
    plant.record(1, 17000, np.array(ramps, float))
    assert (plant.label(), plant.trip_cause) == ("hot_standby", None)


def test_random_missions_visit_every_condition_and_repeat_for_a_seed():
    recordings = [record_mission(random_mission(seed, 7200), 10) for seed in (*range(1, 16), 1)]
    assert {label for recording in recordings for label in recording.labels} == set(CONDITIONS)
    assert np.array_equal(recordings[0].values, recordings[-1].values)


@pytest.mark.parametrize(
    ("kind", "cause", "channel", "low", "high"),
    [
        ("coolant_leak", "containment pressure high", "containment_pressure_kpa", 100, 7000),
        ("loss_of_flow", "power rate high", "primary_flow_kg_s", 0, 150),
        ("loss_of_feedwater", "pressurizer level high", "feedwater_flow_kg_s", 0, 0.01),
        ("steam_line_break", "steam superheat high", "steam_pressure_mpa", 0, 0.5),
        ("tube_rupture", None, "steam_line_dose_log_usv_h", 2, 6),
        ("rod_withdrawal", "power rate high", "control_bank_pct", 0, 0),
        ("rod_drop", "power rate high", "neutron_power_pct", 0, 1),
        ("turbine_trip", None, "bypass_valve_pct", 60, 100),
    ],
)
def test_each_fault_acts_and_half_the_step_changes_nothing(kind, cause, channel, low, high):
    whole, half = (after(300, Fault(kind=kind, onset_s=5), step_s=step_s) for step_s in (0.1, 0.05))
    assert whole.trip_cause == half.trip_cause == cause
    assert low <= whole.truth()[channel] <= high
    assert whole.truth()["average_temp_c"] == pytest.approx(half.truth()["average_temp_c"], abs=0.5)
    assert whole.label() == kind


def test_passive_cooling_takes_an_isolated_plant_below_215_degrees():
    plant = after(4 * 3600, Fault(kind="steam_line_break", severity=1))
    assert plant.truth()["decay_heat_valve"] == 1
    assert plant.truth()["average_temp_c"] < 215.6


def test_fouling_takes_more_wetted_tube_for_the_same_heat():
    fouled = after(7200, Fault(kind="fouling", severity=0.5, ramp_s=3600))
    level_pct = after(7200).truth()["steam_generator_level_pct"]
    assert fouled.truth()["steam_generator_level_pct"] == pytest.approx(level_pct / 0.85, rel=0.05)
    assert (fouled.label(), fouled.trip_cause) == ("power_operation", None)


def test_a_steam_leak_warms_the_room():
    leaking = after(3600, Fault(kind="room_steam_leak"))
    assert leaking.truth()["room_temp_c"] - after(3600).truth()["room_temp_c"] == pytest.approx(7.6, abs=0.3)
    year = room_history(1, np.full(8760, 100.0), np.zeros(8760))
    assert 6 < np.ptp(year.room_temp_c) < np.ptp(year.outdoor_temp_c) / 2


@pytest.mark.parametrize("actuator", ACTUATORS)
def test_a_stuck_actuator_does_not_move(actuator):
    channel = {
        "control_bank": "control_bank_pct",
        "feedwater_valve": "feedwater_flow_kg_s",
        "pressurizer_heater": "pressurizer_heater_kw",
        "spray_valve": "spray_flow_kg_s",
        "charging_pump": "charging_flow_kg_s",
        "letdown_valve": "letdown_flow_kg_s",
    }.get(actuator, f"{actuator}_pct")
    spans = []
    for faults in ([], [Fault(kind="actuator_stuck", target=actuator)]):
        ramp = [0, 20, 290, 12.5, 1, 1 if actuator == "bypass_valve" else 2, 0.2, 1, 1, 1, 1]
        true = Plant(faults=faults).record(
            300 if actuator == "letdown_valve" else 4, 1.0, np.array([ramp], float)
        )[:, 38:]
        spans.append(np.ptp(true[:, AT[channel]]))
    assert spans[0] > spans[1] == 0


@pytest.mark.parametrize(
    ("kind", "check"),
    [
        ("sensor_bias", lambda error, _: np.allclose(error, 5)),
        ("sensor_drift", lambda error, _: error[-1] == pytest.approx(5 * 200 / 3600)),
        ("sensor_noisy", lambda error, _: error.std() == pytest.approx(5, rel=0.1)),
        ("sensor_spike", lambda error, _: set(error.round(6)) == {0, 5} and error.mean() < 0.2),
        ("sensor_stuck", lambda _, shown: np.ptp(shown) == 0),
        ("sensor_dropout", lambda _, shown: np.isnan(shown).all()),
    ],
)
def test_a_sensor_fault_spoils_one_reading_and_not_the_plant(kind, check):
    plant = Plant(faults=[Fault(kind=kind, target="hot_leg_temp_c", severity=5)])
    healthy, faulty, column = Plant().record(2000, 0.1), plant.record(2000, 0.1), AT["hot_leg_temp_c"]
    assert check(faulty[:, column] - healthy[:, column], faulty[:, column])
    assert np.array_equal(np.delete(healthy, column, 1), np.delete(faulty, column, 1))
    assert (plant.frame().quality[column] == Quality.BAD) == (kind == "sensor_dropout")
    assert healthy[:, column].std() == pytest.approx(0.1, rel=0.1)


def test_a_silent_heartbeat_holds_and_then_shuts_down():
    plant = after(700)
    assert plant.watchdog == "disarmed"
    plant.apply(Command(None, 1, 1))
    plant.advance(11)
    plant.apply(Command(HALF, 1, 1))
    assert (plant.watchdog, plant.frame().readbacks[0]) == ("holding", 100)
    plant.advance(1200)
    assert (plant.watchdog, plant.label(), plant.trip_cause) == ("shut_down", "shutdown", None)


def test_no_write_resets_a_trip():
    plant = after(30, Fault(kind="rod_drop", duration_s=20))
    plant.apply(Command(HALF, 0, 0))
    plant.advance(900)
    assert (plant.truth()["reactor_trip"], plant.truth()["shutdown_bank_pct"]) == (1, 0)
    plant.reset_trip()
    plant.advance(60)
    assert (plant.truth()["reactor_trip"], plant.truth()["shutdown_bank_pct"]) == (0, 0)


def test_the_simulator_stops_outside_its_range():
    faults = [Fault(kind="coolant_leak"), Fault(kind="actuator_stuck", target="charging_pump")]
    plant = Plant(faults=faults)
    for _ in range(2):
        with pytest.raises(OutOfRange, match="the pressurizer is empty"):
            plant.advance(7200)


def test_names_that_the_plant_lacks_are_refused():
    with pytest.raises(InputError, match="no channel named 'moon'"):
        Plant(faults=[Fault(kind="sensor_bias", target="moon")])
    with pytest.raises(InputError, match="no operating point is named 'moon'"):
        Plant("moon")


def test_a_sensor_sticks_each_time_that_it_is_told_to():
    stuck = {"kind": "sensor_stuck", "target": "steam_pressure_mpa", "duration_s": 5}
    plant = Plant(faults=[Fault(onset_s=onset_s, **stuck) for onset_s in (1, 11)])
    shown = plant.record(20, 1.0)[:, AT["steam_pressure_mpa"]]
    assert np.ptp(shown[:5]) == np.ptp(shown[10:15]) == 0
    assert len(set(shown)) == 12


def test_clearing_another_fault_leaves_a_stuck_sensor_where_it_is():
    plant = after(5, Fault(kind="sensor_stuck", target="steam_pressure_mpa"), Fault(kind="fouling"))
    before = plant.frame().values[AT["steam_pressure_mpa"]]
    plant.clear("fouling")
    assert plant.frame().values[AT["steam_pressure_mpa"]] == before
