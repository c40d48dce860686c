import itertools
import json
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

from smr_edge.bundles.bundle import load_bundle
from smr_edge.config.graph import Node
from smr_edge.config.loading import shipped
from smr_edge.config.margins import MarginsConfig
from smr_edge.core.errors import InputError
from smr_edge.core.findings import Readings
from smr_edge.core.frame import Quality
from smr_edge.margins.monitor import MarginMonitor
from smr_sim.plant import Plant
from smr_sim.pwr.reference import reference_graph, reference_plant
from smr_training.uq.bounds import allowance
from smr_training.uq.study import Wilks
from support.margins import FULL_POWER, at_power, monitor, readings, shipped_margins

FUEL, FLUX, REFLOOD = range(3)


def statuses(margins):
    return [margin.status for margin in margins]


def test_without_a_configuration_there_are_no_margins():
    empty = MarginMonitor(reference_plant(), MarginsConfig())
    empty.restore(empty.snapshot())
    assert empty.step(readings()) == ()
    assert empty.forbids(at_power(100)) is None


@pytest.mark.parametrize(
    "initial", ["cold_shutdown", "hot_standby", "house_load", "half_power", "full_power"]
)
def test_a_healthy_plant_is_safe_and_may_go_anywhere(initial):
    watcher = monitor()
    unstarted = watcher.snapshot()
    for seed in range(4):
        plant = Plant(initial, seed)
        watcher.restore(unstarted)
        for _ in range(8):
            plant.advance(30)
            frame = plant.frame()
            margins = watcher.step(Readings(frame.time_s, frame.values, frame.quality))
            assert set(statuses(margins)) <= {"safe", "not_applicable"}
        assert not any(map(watcher.forbids, reference_graph().nodes.values()))


@pytest.mark.parametrize("fuel", ["uo2", "u3si2", "un"])
def test_the_bound_covers_the_simulators_fuel_temperature(fuel):
    rod = {
        "conductivity": shipped("models", f"fuel-{fuel}"),
        "conductivity_at": {"porosity": 0.05} if fuel == "un" else {},
    }
    watcher = monitor(rod=rod)
    for seed in range(20):
        plant = Plant(seed=seed, fuel=fuel)
        frame = plant.frame()
        margin = watcher.step(Readings(1e4 * seed, frame.values, frame.quality))[FUEL]
        assert margin.bound - 250 < plant.truth()["fuel_centre_temp_k"] < margin.bound


def test_the_shipped_samples_reach_the_95th_percentile_of_many_more():
    many = MarginMonitor(reference_plant(), shipped_margins().model_copy(update={"samples": 20_000}))
    for few, closer in zip(monitor().step(readings()), many.step(readings()), strict=True):
        assert 0.98 < (few.bound - few.estimate) / (closer.bound - closer.estimate) < 1.3


@pytest.mark.parametrize("name", ["fuel_temperature", "critical_heat_flux_ratio", "reflood_temperature"])
def test_the_bound_and_not_the_estimate_meets_the_limit(name):
    (margin,) = (margin for margin in monitor().step(readings()) if margin.name == name)
    towards_estimate = math.copysign(1e-6, margin.estimate - margin.bound)
    for limit, status in (
        (margin.bound - towards_estimate, "safe"),
        (margin.bound + towards_estimate, "exceeded"),
    ):
        margins = monitor(**{name: {"limit": limit}}).step(readings())
        assert {margin.name: margin.status for margin in margins}[name] == status


@pytest.mark.parametrize(
    ("channel", "expected"),
    [
        ("neutron_power_pct", ["unknown"] * 3),
        ("primary_flow_kg_s", ["safe", "unknown", "safe"]),
        ("core_exit_temp_c", ["unknown", "safe", "unknown"]),
    ],
)
def test_a_bad_reading_makes_only_its_margins_unknown(channel, expected):
    margins = monitor().step(readings(quality={channel: Quality.STALE}))
    assert statuses(margins) == expected
    unknown = margins[expected.index("unknown")]
    assert channel in unknown.note
    assert math.isnan(unknown.bound)


def test_a_virtual_value_widens_the_bound_and_counts_only_where_it_is_allowed():
    virtual = readings(quality={"neutron_power_pct": Quality.VIRTUAL})
    assert monitor().step(virtual)[FUEL].bound > monitor().step(readings())[FUEL].bound
    assert (
        statuses(monitor(core={"power": {"channels": ["neutron_power_pct"]}}).step(virtual))
        == ["unknown"] * 3
    )


@pytest.mark.parametrize(
    ("changes", "which", "cause"),
    [
        ({"primary_flow_kg_s": 100}, FLUX, "mass flux"),
        ({"primary_pressure_mpa": 1.0, "cold_leg_temp_c": 150}, FLUX, "pressure"),
        ({"cold_leg_temp_c": 335}, FLUX, "inlet quality"),
        ({"neutron_power_pct": 145}, REFLOOD, "prior_power_percent"),
    ],
)
def test_out_of_domain_is_unknown(changes, which, cause):
    margin = monitor().step(readings(**changes))[which]
    assert margin.status == "unknown"
    assert cause in margin.note


def test_fuel_beyond_its_data_is_unknown_unless_the_limit_is_passed_first():
    silicide = {"conductivity": shipped("models", "fuel-u3si2"), "peak_linear_power_kw_m": {"value": 150}}
    assert monitor(rod=silicide, fuel_temperature={"limit": 1938}).step(readings())[FUEL].status == "unknown"
    oxide = {"peak_linear_power_kw_m": {"value": 80}}
    assert monitor(rod=oxide).step(readings())[FUEL].status == "exceeded"


def test_the_fuel_and_the_decay_heat_lag_behind_a_trip():
    watcher = monitor()
    before = watcher.step(readings())
    soon = watcher.step(readings(1.0, neutron_power_pct=0))
    assert soon[FUEL].bound == pytest.approx(before[FUEL].bound, abs=15)
    for second in range(2, 301):
        later = watcher.step(readings(second, neutron_power_pct=0))
    assert statuses(later)[:2] == ["safe", "not_applicable"]
    assert 590 < later[FUEL].estimate < 620


def test_results_are_renewed_once_a_second_at_any_scan_rate():
    watcher, time_s, renewed = monitor(), 0.0, set()
    for _ in range(100):
        renewed.add(watcher.step(readings(time_s))[FUEL].time_s)
        time_s += 0.1
    assert sorted(renewed) == pytest.approx(range(10))


def test_a_point_is_forbidden_with_the_reason():
    watcher = monitor(fuel_temperature={"limit": 1250})
    assert watcher.forbids(at_power(75)) is None
    assert "fuel_temperature could reach" in watcher.forbids(at_power(90))
    assert "1250 K" in watcher.forbids(Node(arrive={"neutron_power_pct": {"min": 88, "max": 92}}))
    assert "unknown" in monitor().forbids(Node(setpoints={"power_demand_pct": 50, "pressure_demand_mpa": 1}))


def test_poor_flow_at_half_power_forbids_full_power_until_it_recovers():
    watcher = monitor()
    half = {"neutron_power_pct": 50, "cold_leg_temp_c": 266.8, "core_exit_temp_c": 303.7}
    noise, verdicts = np.random.default_rng(0), []
    for second in range(2000):
        flow_kg_s = 443.7 * (0.7 if second < 1000 else 1) + 2 * noise.normal()
        assert statuses(watcher.step(readings(second, primary_flow_kg_s=flow_kg_s, **half))) == ["safe"] * 3
        verdicts.append(watcher.forbids(at_power(100)))
        assert watcher.forbids(at_power(75)) is None
    assert "critical_heat_flux_ratio could fall" in verdicts[999]
    assert np.count_nonzero(np.diff([verdict is None for verdict in verdicts])) == 2


STATES = st.fixed_dictionaries(
    {
        name: st.floats(0, 1.3 * value) | st.just(value) | st.just(math.nan)
        for name, value in FULL_POWER.items()
    }
)


@settings(max_examples=25)
@given(st.lists(st.tuples(st.floats(0.01, 500), STATES), min_size=2, max_size=4))
def test_any_readings_give_ordered_figures_and_a_restored_monitor_continues(steps):
    original, time_s = monitor(samples=59), 0.0
    for step_s, state in steps:
        copy = monitor(samples=59)
        copy.restore(json.loads(json.dumps(original.snapshot())))
        time_s += step_s
        quality = {name: Quality.BAD for name, value in state.items() if math.isnan(value)}
        margins = original.step(readings(time_s, quality, **state))
        assert repr(copy.step(readings(time_s, quality, **state))) == repr(margins)
        assert repr(copy.predict(at_power(100))) == repr(original.predict(at_power(100)))
        for margin in margins:
            if margin.status in ("safe", "exceeded"):
                towards_limit = 1 if margin.direction == "at_most" else -1
                assert towards_limit * (margin.bound - margin.estimate) >= 0
            else:
                assert margin.note
                assert math.isnan(margin.bound)


def test_channels_in_other_units_give_the_same_margins():
    plant = reference_plant()
    units = {
        "neutron_power_pct": ("MW", 1.6),
        "primary_pressure_mpa": ("bar", 10),
        "primary_flow_kg_s": ("t/h", 3.6),
    }
    content = plant.model_dump()
    for channel in content["channels"]:
        channel["unit"], gain = units.get(channel["name"], (channel["unit"], 1))
        channel["noise"], channel["uncertainty"] = gain * channel["noise"], gain * channel["uncertainty"]
    other = MarginMonitor(type(plant).model_validate(content), shipped_margins())
    margins = other.step(readings(**{name: gain * FULL_POWER[name] for name, (_, gain) in units.items()}))
    assert [margin.bound for margin in margins] == pytest.approx(
        [m.bound for m in monitor().step(readings())]
    )


@pytest.mark.parametrize(
    ("sections", "message"),
    [
        ({"core": {"flow": {"channels": ["no_such"]}}}, "no channel 'no_such'"),
        ({"core": {"flow": {"channels": ["boron_ppm"]}}}, "core.flow: cannot convert ppm"),
        ({"core": {"flow": None}}, "critical_heat_flux_ratio needs core.flow"),
        ({"rod": {"conductivity": shipped("models", "fuel-un")}}, "needs exactly: porosity"),
        (
            {"rod": {"conductivity": shipped("models", "fuel-un"), "conductivity_at": {"porosity": 5}}},
            "outside",
        ),
        ({"rod": {"conductivity": shipped("models", "reflood-peak")}}, "must give conductivity_w_mk"),
        ({"critical_heat_flux_ratio": {"heated_length_m": 9}}, "holds from 1.0 to 3.7 m"),
        ({"reflood_temperature": {"inputs": {}}}, "needs exactly"),
        ({"samples": 58}, "59"),
    ],
)
def test_a_mismatch_is_refused(sections, message):
    with pytest.raises((InputError, ValidationError), match=message):
        monitor(**sections)


def test_the_reflood_allowance_follows_from_the_errors_of_the_shipped_model():
    reflood = shipped_margins().reflood_temperature
    errors_k = load_bundle(reflood.model).manifest.scores["model_error"]["errors"]
    assert 0 <= reflood.model_error_k - allowance(errors_k, Wilks()) < 5


def test_predicted_readings_give_the_margins_of_a_real_step_and_change_no_state():
    watcher = monitor()
    watcher.step(readings())
    before, later = watcher.snapshot(), readings(20.0, neutron_power_pct=60)
    predicted = watcher.assess(later)
    assert watcher.snapshot() == before
    for time_s in range(1, 21):  # the prediction is for a straight ramp
        stepped = watcher.step(readings(float(time_s), neutron_power_pct=100 - 2 * time_s))
    assert [margin.status for margin in predicted] == [margin.status for margin in stepped]
    assert [margin.bound for margin in predicted] == pytest.approx(
        [margin.bound for margin in stepped], rel=0.015
    )


def test_a_predicted_band_gives_the_worst_bounds_of_its_corners():
    watcher, half_widths = monitor(), np.zeros(len(reference_plant().channels))
    for name, value in FULL_POWER.items():
        half_widths[reference_plant().channel_index[name]] = 0.02 * value
    corners = [
        watcher.assess(
            readings(
                **{
                    name: value * share
                    for (name, value), share in zip(FULL_POWER.items(), shares, strict=True)
                }
            )
        )
        for shares in itertools.product([0.98, 1.02], repeat=len(FULL_POWER))
    ]
    fuel, flux, reflood = np.array([[margin.bound for margin in margins] for margins in corners]).T
    bounds = [margin.bound for margin in watcher.assess(readings(), half_widths)]
    assert bounds == pytest.approx([fuel.max(), flux.min(), reflood.max()], rel=1e-4)


def test_a_custom_margin_changes_none_of_the_others():
    exit_temperature = {"expression": "core_exit_temp_c", "at_most": 330, "blocks_edges": False}
    *others, own = monitor(custom={"exit_temperature": exit_temperature}).step(readings())
    assert (tuple(others), own.estimate) == (monitor().step(readings()), 313.5)
