import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.integrate import quad

from smr_edge.core.errors import InputError
from smr_sim.reflood import accuracy, solver, water
from smr_sim.reflood.case import load_case, shipped_cases
from smr_sim.reflood.model import NODE_M, STEP_S, describe, simulate

FEBA, PLANT, RBHT = (load_case(name) for name in ("feba", "reference-plant", "rbht-8009"))
NO_COOLING = {"steam_factor": 1e-9, "film_w_m2k": 1e-9, "droplet_wall_w_m2k": 0}


def test_saturation_matches_the_steam_tables():
    boiling = water.saturation(300)
    assert boiling.temperature_k == pytest.approx(406.67, abs=0.02)
    assert boiling.liquid_enthalpy_kj_kg == pytest.approx(561.4, abs=0.2)
    assert boiling.latent_heat_j_kg == pytest.approx(2163.5e3, rel=1e-3)
    assert boiling.steam_density_kg_m3 == pytest.approx(1 / 0.6058, rel=1e-3)


def test_an_uncooled_rod_heats_at_its_power_over_its_heat_capacity():
    run = simulate(RBHT.varied(NO_COOLING, elevations_m=[1.37], duration_s=20))
    power_w_m = 1310 * 1.0 / 1.5  # halfway up the ramp from 0.5 to 1.5
    assert run.clad_k[-1, 0] - run.clad_k[0, 0] == pytest.approx(20 * power_w_m / 260, rel=1e-3)


def test_power_follows_the_decay_heat_curve():
    bundle = dict(PLANT.bundle) | {"zircaloy": False, "power_shape": [(0, 1), (2, 1)]}
    case = PLANT.varied(
        NO_COOLING | {"peak_power_kw_m": 0.5}, bundle=bundle, elevations_m=[1.9], duration_s=101
    )
    run = simulate(case)
    heating_k_s = np.interp([10, 100], run.time_s, np.gradient(run.clad_k[:, 0], run.time_s))
    assert heating_k_s == pytest.approx(500 / 207 * np.array([4.995, 3.374]) / 6.999, rel=2e-3)


def test_the_wet_rod_follows_the_energy_balance_of_the_water():
    case = RBHT.varied({"flooding_rate_m_s": 0.1, "inlet_subcooling_k": 100}, elevations_m=[2.74])
    water_k = 403.8 - 100 + 45 * 2.74 * 1310 * (1.0 / 1.5) / (0.1 * 995.5 * 4.656e-3 * 4190)
    film_k = 1310 / (math.pi * 0.0095) / 5000
    assert simulate(case).clad_k[-1, 0] == pytest.approx(water_k + film_k, abs=1.5)


def test_steam_convection_is_near_dittus_boelter_with_tabulated_properties():
    viscosity, conductivity, prandtl = 25.6e-6, 0.0578, 0.92  # steam at 700 K and 0.3 MPa
    expected = 0.023 * (40 * 0.012 / viscosity) ** 0.8 * prandtl**0.4 * conductivity / 0.012
    assert solver.steam_w_m2k(40.0, 700.0, 0.012) == pytest.approx(expected, rel=0.2)


def test_oxidation_follows_the_parabolic_law_on_a_ramp():
    uptake = 0.0
    for step in range(1000):
        uptake = solver.oxidise(1200 + 0.3 * (step + 0.5), uptake, 0.1)
    # Cathcart and Pawel's own units: g/cm², seconds and calories.
    half_squared = quad(lambda s: 0.1811 * math.exp(-39_940 / (1.987 * (1200 + 3 * s))), 0, 100)[0]
    assert uptake == pytest.approx(10 * math.sqrt(2 * half_squared), rel=1e-3)


def test_oxidation_heats_hot_zircaloy():
    hot = PLANT.varied({"initial_clad_temperature_k": 1350})
    inert = hot.varied({}, bundle=dict(hot.bundle) | {"zircaloy": False})
    assert simulate(hot).peak_k > simulate(inert).peak_k + 20


@pytest.mark.parametrize("name", shipped_cases())
def test_a_finer_mesh_changes_little(name):
    case = load_case(name)
    run, fine = simulate(case), simulate(case, NODE_M / 3, STEP_S / 3)
    assert run.peak_k == pytest.approx(fine.peak_k, abs=1)
    assert run.quench_s == pytest.approx(fine.quench_s, rel=0.02, abs=1)


def test_the_stated_rbht_error_is_the_models():
    run = simulate(RBHT.varied({}, elevations_m=[accuracy.RBHT_8009_ELEVATION_M]))
    error_k = run.clad_k.max() - accuracy.RBHT_8009_PEAK_K
    assert error_k == pytest.approx(accuracy.RBHT_8009_PEAK_ERROR_K, abs=0.5)


def test_rbht_7123_cools_from_the_start():
    run = simulate(load_case("rbht-7123").varied({}, elevations_m=[2.69]))
    assert run.clad_k.argmax() == 0
    assert run.clad_k[run.time_s == 30] < run.clad_k[0] - 10


@pytest.mark.parametrize("case", [FEBA, PLANT, RBHT])
def test_more_water_cools_and_more_power_heats(case):
    nominal = simulate(case)
    faster = simulate(case.varied({"flooding_rate_m_s": 1.2 * case.flooding_rate_m_s}))
    stronger = simulate(case.varied({"prior_power_percent": 110}))
    assert faster.peak_k < nominal.peak_k < stronger.peak_k
    assert faster.quench_s[4] < nominal.quench_s[4] < stronger.quench_s[4]


def test_each_way_to_state_the_conditions_gives_the_same_run():
    restated = RBHT.varied(
        {"mass_flow_kg_s": 0.1125, "inlet_enthalpy_kj_kg": 455.5, "average_power_kw_m": 0.8733}
    )
    assert simulate(restated).peak_k == pytest.approx(simulate(RBHT).peak_k, abs=1)


@given(
    case=st.sampled_from([FEBA, PLANT, RBHT]),
    pressure_kpa=st.floats(100, 1000),
    flooding_rate_m_s=st.floats(0.005, 0.3),
    inlet_subcooling_k=st.floats(0, 95),
    prior_power_percent=st.floats(0, 200),
    initial_clad_temperature_k=st.floats(454, 1500),
)
def test_any_allowed_conditions_give_a_physical_run(case, **conditions):
    run = simulate(case.varied(conditions, duration_s=200))
    inlet_k = water.saturation(conditions["pressure_kpa"]).temperature_k - conditions["inlet_subcooling_k"]
    assert run.clad_k.min() > inlet_k - 2
    assert np.all(run.clad_k.max(axis=1) <= run.hottest_k)
    assert conditions["initial_clad_temperature_k"] - 1e-6 <= run.peak_k < 2500
    advance_m = np.diff(run.front_m)
    assert advance_m.min() >= 0
    assert advance_m.max() <= conditions["flooding_rate_m_s"] * STEP_S + 1e-12


def test_a_run_without_a_peak_says_so():
    melting = PLANT.varied({"prior_power_percent": 200, "flooding_rate_m_s": 0.005})
    short = RBHT.varied({}, duration_s=30)
    assert "melts" in " ".join(describe(melting, simulate(melting)))
    assert "still heating" in " ".join(describe(short, simulate(short)))
    assert "still heating" not in " ".join(describe(RBHT, simulate(RBHT)))


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"pressure_kpa": 4.12}, "pressure_kpa 4.12"),
        ({"flooding_rate_m_s": math.nan}, "finite"),
        ({"inlet_enthalpy_kj_kg": 900}, "must be liquid"),
        ({"inlet_temperature_k": 40}, "must be liquid"),
        ({"mass_flow_kg_s": 100}, "floods at"),
        ({"mass_flow_kg_s": 0.1, "flooding_rate_m_s": 0.03}, "exactly one"),
        ({"initial_clad_temperature_k": 400}, "above saturation"),
        ({"presure_kpa": 300}, "no 'presure_kpa'"),
    ],
)
def test_impossible_conditions_are_refused(values, message):
    with pytest.raises(InputError, match=message):
        RBHT.varied(values)
