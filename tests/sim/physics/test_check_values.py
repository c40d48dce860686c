"""Against values computed independently: matrix exponentials, IF97, and the published steady states."""

import numpy as np
import pytest
import seuif97
from hypothesis import given
from hypothesis import strategies as st

from smr_sim.plant import Plant
from smr_sim.pwr import fuel
from smr_sim.pwr.physics import kinetics, water


@pytest.mark.parametrize(
    ("rho", "expected"),
    [
        (0.001, {0.1: 1.174194, 1: 1.228000, 10: 1.571416, 100: 7.749220}),
        (0.003, {0.1: 1.799528, 1: 2.209840, 10: 8.019200, 20: 28.29740}),
        (0.007, {0.01: 4.508858, 0.5: 5345.888, 2: 2.059156e11}),
        (0.008, {0.01: 6.202854, 0.1: 1410.422, 1: 6.163334e23}),
        (-0.007, {0.1: 0.4900696, 1: 0.4297820, 10: 0.2350814, 100: 0.02859573}),
        (-0.05, {0.1: 0.1184721, 1: 0.09441595, 10: 0.03703968, 100: 0.002928123}),
    ],
)
def test_kinetics_after_a_step(rho, expected):
    for time_s, value in expected.items():
        step_s = min(time_s, 0.1)
        neutrons, precursors = 1.0, np.ones(6)
        for step in range(round(time_s / step_s)):
            neutrons = kinetics.advance_neutrons(neutrons, precursors, rho, step == 0, 1.0, 0.0, step_s)
        assert neutrons == pytest.approx(value, rel=1e-4)


@pytest.mark.parametrize(
    ("flux", "worth_pcm", "peak_h", "ratio"),
    [
        (1e13, -1452, 5.45, 1.199),
        (2e13, -1872, 7.36, 1.521),
        (3e13, -2072, 8.31, 1.866),
        (1e14, -2436, 10.11, 4.380),
    ],
)
def test_the_xenon_peak(flux, worth_pcm, peak_h, ratio):
    history = [kinetics.equilibrium_xenon(flux)]
    for _ in range(12 * 360):
        history.append(kinetics.advance_xenon(*history[-1], 0.0, 10.0))
    xenon = np.array(history)[:, 1]
    assert kinetics.xenon_worth_pcm(xenon[0]) == pytest.approx(worth_pcm, abs=1)
    assert xenon.argmax() / 360 == pytest.approx(peak_h, abs=0.1)
    assert xenon.max() / xenon[0] == pytest.approx(ratio, rel=2e-3)


@pytest.mark.parametrize(
    ("time_s", "percent"),
    [
        (1, 6.275),
        (10, 4.995),
        (100, 3.374),
        (1000, 1.9225),
        (3600, 1.329),
        (86400, 0.4959),
        (30 * 86400, 0.1989),
    ],
)
def test_decay_heat_after_endless_operation(time_s, percent):
    groups, elapsed_s = kinetics.HEAT_SHARES.copy(), 0.0
    while elapsed_s < time_s - 1e-9:
        step_s = min(max(0.1, elapsed_s / 100), time_s - elapsed_s)
        share, elapsed_s = kinetics.advance_decay_heat(groups, 0.0, step_s), elapsed_s + step_s
    assert 100 * share == pytest.approx(percent, rel=5e-3)


@pytest.mark.parametrize(
    ("power_pct", "flow_kg_s", "cold_c", "hot_c", "core_rise_k"),
    [
        (15, 280.2, 275.8, 292.3, 17.6),
        (50, 443.7, 266.8, 301.3, 36.9),
        (75, 521.6, 262.1, 306.1, 47.0),
        (100, 587.0, 258.1, 310.1, 55.4),
    ],
)
def test_the_steady_states(power_pct, flow_kg_s, cold_c, hot_c, core_rise_k):
    plant = Plant("half_power")
    plant.record(1, 5000, np.array([[0, power_pct, 284.1, 12.755, 1, 2, 0.1, 1, 1, 1, 1]], float))
    true = plant.truth()
    assert true["primary_flow_kg_s"] == pytest.approx(flow_kg_s, rel=0.03)
    assert (true["cold_leg_temp_c"], true["hot_leg_temp_c"]) == pytest.approx((cold_c, hot_c), abs=1.5)
    assert true["core_exit_temp_c"] - true["cold_leg_temp_c"] == pytest.approx(core_rise_k, abs=1.5)

    def carried_mw(flow, hot, cold, pressure):
        return (
            1e-3
            * true[flow]
            * (seuif97.pt2h(true[pressure], true[hot]) - seuif97.pt2h(true[pressure], true[cold]))
        )

    primary_mw = carried_mw("primary_flow_kg_s", "hot_leg_temp_c", "cold_leg_temp_c", "primary_pressure_mpa")
    secondary_mw = carried_mw("feedwater_flow_kg_s", "steam_temp_c", "feedwater_temp_c", "steam_pressure_mpa")
    assert (primary_mw, secondary_mw) == pytest.approx((true["thermal_power_mw"],) * 2, rel=5e-3)
    assert true["neutron_power_pct"] == pytest.approx(power_pct, abs=0.05)


def test_the_rated_steam_plant():
    true = Plant().truth()
    assert (true["steam_flow_kg_s"], true["electric_power_mw"]) == pytest.approx((67.07, 50), rel=0.01)
    assert (true["steam_temp_c"], true["feedwater_temp_c"]) == pytest.approx((306.9, 148.7), abs=1.5)


@given(st.floats(20, 320), st.floats(0.1, 14.5))
def test_the_water_tables_follow_if97(temp_c, pressure_mpa):
    saturation_mpa = seuif97.tx2p(temp_c, 0)
    assert water.saturation_mpa(temp_c) == pytest.approx(saturation_mpa, rel=2e-4)
    pressure_mpa = max(pressure_mpa, 1.01 * saturation_mpa)
    expected = seuif97.pt2h(pressure_mpa, temp_c), 1 / seuif97.pt2v(pressure_mpa, temp_c)
    assert water.liquid(pressure_mpa, temp_c) == pytest.approx(expected, rel=5e-4)
    superheat_kj_kg = seuif97.pt2h(saturation_mpa, temp_c + 43) - seuif97.tx2h(temp_c, 1)
    assert water.superheat_kj_kg(temp_c, 43.0) == pytest.approx(superheat_kj_kg, rel=5e-3)


@pytest.mark.parametrize(("name", "centre_k"), [("uo2", 1152.8), ("un", 792.9), ("u3si2", 821.3)])
def test_the_pellet_centre(name, centre_k):
    assert fuel.centre_temp_k(name, 700, 21.3) == pytest.approx(centre_k, abs=0.5)
