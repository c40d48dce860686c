"""Outside the range of its correlations a margin is unknown, and one that rests on an estimate says so."""

import json
import math

import numpy as np
import pytest
import seuif97
from hypothesis import given, settings
from hypothesis import strategies as st

from smr_edge.core.frame import Quality
from smr_edge.margins import water
from support.margins import at_power, monitor, readings, shipped_margins

FUEL, FLUX, REFLOOD = range(3)
NO_HEAT_FLUX = {"critical_heat_flux_ratio": None}


def statuses(margins):
    return [margin.status for margin in margins]


@pytest.mark.parametrize("film_w_m2k", [500, 50_000])
def test_helium_at_974_k_gives_no_margin(film_w_m2k):
    rod = {"film_coefficient_w_m2k": {"value": film_w_m2k}}
    helium = readings(neutron_power_pct=30, primary_pressure_mpa=7, core_exit_temp_c=974 - 273.15)
    margins = monitor(rod=rod).step(helium)
    assert statuses(margins) == ["unknown"] * 3
    assert all("liquid water" in margin.note and math.isnan(margin.bound) for margin in margins)


def test_a_gas_cooled_design_gives_no_margin_even_while_it_reads_like_water():
    steady = shipped_margins().core.steady.model_dump() | {"outlet_k": [600, 800, 900, 974]}
    gas_cooled = monitor(core={"steady": steady})
    assert statuses(gas_cooled.step(readings())) == ["unknown"] * 3
    assert "not that of a water-cooled core" in gas_cooled.forbids(at_power(15))
    assert gas_cooled.forbids(at_power(0)) is None


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"primary_pressure_mpa": 25}, "water's properties"),
        ({"primary_pressure_mpa": -0.1}, "water's properties"),
        ({"primary_pressure_mpa": 18}, "0.7 to 17.2 MPa"),
        ({"primary_pressure_mpa": 0.3, "core_exit_temp_c": 120}, "0.7 to 17.2 MPa"),
        ({"primary_pressure_mpa": 17, "core_exit_temp_c": 346}, "water at 388 to 613 K"),
        ({"core_exit_temp_c": -20}, "freezing"),
    ],
)
def test_both_temperatures_are_unknown_outside_the_range_of_water_and_of_boiling(changes, cause):
    for margin in monitor(**NO_HEAT_FLUX).step(readings(**changes)):
        assert margin.status == "unknown"
        assert cause in margin.note


def test_the_range_of_boiling_does_not_matter_to_a_wall_that_does_not_boil():
    pool = readings(neutron_power_pct=20, primary_pressure_mpa=0.2, core_exit_temp_c=45)
    fuel, reflood = monitor(**NO_HEAT_FLUX).step(pool)
    assert fuel.status == "safe"
    assert reflood.status == "unknown" and "initial_clad_temperature_k" in reflood.note


def test_water_at_its_boiling_point_is_within_the_range():
    boiling = readings(core_exit_temp_c=seuif97.px2t(12.755, 0) + 1)
    assert statuses(monitor().step(boiling)) == ["safe"] * 3


@pytest.mark.parametrize(("flow_kg_s", "ratio"), [(250, "exceeded"), (0, "unknown")])
def test_a_rod_that_may_be_dry_has_no_known_temperature(flow_kg_s, ratio):
    margins = monitor().step(readings(primary_flow_kg_s=flow_kg_s))
    assert statuses(margins) == ["unknown", ratio, "unknown"]
    assert "may be dry" in margins[FUEL].note


def test_an_exceeded_margin_stays_exceeded_when_the_core_gets_worse():
    worse = readings(primary_flow_kg_s=250, core_exit_temp_c=380)
    assert statuses(monitor(fuel_temperature={"limit": 1200}).step(worse))[:2] == ["exceeded"] * 2


def test_a_point_far_above_the_steady_table_is_not_predicted():
    assert monitor().forbids(at_power(103)) is None
    assert statuses(monitor(**NO_HEAT_FLUX).predict(at_power(115))) == ["unknown"] * 2


def test_water_has_no_properties_beyond_its_table():
    assert np.isnan(water.boiling_point_k(np.array([-1.0, 0.0, 19.0]))).all()
    assert np.isnan(water.subcooling_kj_kg(np.array([10.0, 10.0]), np.array([250.0, 974.0]))).all()
    expected = seuif97.px2h(5, 0) - seuif97.pt2h(5, 8)
    assert water.subcooling_kj_kg(5.0, 281.15) == pytest.approx(expected, abs=3.5)


@settings(max_examples=40, derandomize=True)
@given(st.floats(0.1, 21), st.floats(7, 900), st.floats(10, 100))
def test_no_margin_is_safe_in_steam(pressure_mpa, superheat_k, power_percent):
    steam = readings(
        neutron_power_pct=power_percent,
        primary_pressure_mpa=pressure_mpa,
        core_exit_temp_c=seuif97.px2t(pressure_mpa, 0) + superheat_k,
    )
    assert "safe" not in statuses(monitor(samples=59).step(steam))


def test_a_margin_names_the_estimates_that_it_rests_on_and_keeps_them_over_a_restart():
    original, restored = monitor(), monitor()
    assert [margin.estimated_from for margin in original.step(readings())] == [(), (), ()]
    virtual = dict.fromkeys(["primary_pressure_mpa", "primary_flow_kg_s"], Quality.VIRTUAL)
    margins = original.step(readings(1.0, virtual))
    assert margins[FUEL].estimated_from == margins[REFLOOD].estimated_from == ("primary_pressure_mpa",)
    assert margins[FLUX].estimated_from == ("primary_pressure_mpa", "primary_flow_kg_s")
    restored.restore(json.loads(json.dumps(original.snapshot())))
    assert restored.step(readings(1.5)) == margins


def test_an_estimate_that_switches_a_margin_off_is_named_too():
    idle = readings(quality={"neutron_power_pct": Quality.VIRTUAL}, neutron_power_pct=0.1)
    margin = monitor().step(idle)[FLUX]
    assert (margin.status, margin.estimated_from) == ("not_applicable", ("neutron_power_pct",))
