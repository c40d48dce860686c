import math

import numpy as np
import pytest
import seuif97
from scipy.stats import binom

from smr_edge.config.controller import load_config
from smr_edge.config.loading import shipped
from smr_edge.config.margins import Positive
from smr_edge.margins import water
from smr_edge.margins.fuel import HotRod
from smr_edge.margins.heat_flux import bowring
from smr_edge.margins.history import PowerHistory
from smr_edge.margins.lattice import Lattice
from smr_edge.margins.sampling import Draws, Sampled
from smr_edge.margins.wilks import wilks_rank
from support.margins import shipped_margins


@pytest.mark.parametrize(
    ("coverage", "confidence", "sizes"),
    [(0.95, 0.95, (59, 93, 124, 153, 181)), (0.95, 0.99, (90, 130, 165)), (0.99, 0.95, (299, 473, 628))],
)
def test_wilks_ranks_change_at_the_published_sizes(coverage, confidence, sizes):
    for rank, size in enumerate(sizes, 1):
        assert wilks_rank(size, coverage, confidence) == rank
        assert wilks_rank(size - 1, coverage, confidence) == rank - 1


def test_wilks_rank_of_a_large_sample_matches_the_binomial():
    rank = wilks_rank(50_000)
    assert binom.sf(rank - 1, 50_000, 0.05) >= 0.95 > binom.sf(rank, 50_000, 0.05)


@pytest.mark.parametrize("pressure_mpa", [2.0, 5.3, 9.1, 12.755, 15.5, 17.0])
def test_water_matches_if97(pressure_mpa):
    boiling_c, liquid = seuif97.px2t(pressure_mpa, 0), seuif97.px2h(pressure_mpa, 0)
    assert water.boiling_point_k(pressure_mpa) == pytest.approx(boiling_c + 273.15, abs=0.25)
    assert water.latent_heat_kj_kg(pressure_mpa) == pytest.approx(
        seuif97.px2h(pressure_mpa, 1) - liquid, rel=0.01
    )
    for below_k in (5, 40, 150):
        expected = liquid - seuif97.pt2h(pressure_mpa, boiling_c - below_k)
        assert water.subcooling_kj_kg(pressure_mpa, boiling_c + 273.15 - below_k) == pytest.approx(
            expected, abs=3.5
        )


@pytest.mark.parametrize(
    ("fuel", "others", "power_kw_m", "centre_k"),
    [
        ("uo2", {}, 8.2, 852.8),
        ("uo2", {}, 21.3, 1152.8),
        ("u3si2", {}, 21.3, 821.3),
        ("un", {"porosity": 0.05}, 21.3, 792.9),
    ],
)
def test_centre_temperature_solves_the_conductivity_integral(fuel, others, power_kw_m, centre_k):
    perfect = Positive(value=1e12)
    changes = {
        "peak_linear_power_kw_m": Positive(value=power_kw_m),
        "conductivity": shipped("models", f"fuel-{fuel}"),
        "conductivity_at": others,
        **dict.fromkeys(
            ("clad_conductivity_w_mk", "gap_conductance_w_m2k", "film_coefficient_w_m2k"), perfect
        ),
    }
    rod = HotRod(shipped_margins().rod.model_copy(update=changes), Draws(59, 0))
    found = rod.temperatures(
        {"heat": np.full(60, 100.0), "outlet": np.full(60, 700.0), "pressure": np.full(60, 12.0)}
    )
    assert found.centre_k[0] == pytest.approx(centre_k, abs=0.5)
    assert found.mean_k[0] == pytest.approx((700 + centre_k) / 2, abs=0.06 * (centre_k - 700))


def test_bowring_matches_a_hand_calculation_and_is_continuous_in_pressure():
    # At 6.897 MPa all four pressure functions are 1, and the latent heat is 1512 kJ/kg.
    assert bowring(np.array(1 / 0.145), np.array(1000.0), 0.008) == pytest.approx((3074, 0.505), rel=0.002)
    below, above = np.array(bowring(np.array([1 - 1e-6, 1 + 1e-6]) / 0.145, np.array(600.0), 0.01)).T
    assert below == pytest.approx(above, rel=1e-4)


class Plane:
    quantities = ("heat", "outlet")
    allowance = 7.0

    def __call__(self, core):
        return Sampled(np.where(core["heat"] < 100, 3 * core["heat"] - 2 * core["outlet"], np.nan), "too hot")


def lattice(seed):
    draws = Draws(200, seed)
    return Lattice(
        Plane(), {"heat": 4.0, "outlet": 10.0}, {"power": draws.standard(), "outlet": 2 * draws.standard()}
    )


def test_the_bound_passes_the_95th_percentile_for_95_percent_of_seeds():
    loads = [lattice(seed)({"heat": 41.3, "outlet": 17.9}) for seed in range(400)]
    assert [load.estimate for load in loads] == pytest.approx([3 * 41.3 - 2 * 17.9] * 400)
    # The sum of the two errors has a standard deviation of 5.
    sigmas = np.array([load.bound - load.estimate - Plane.allowance for load in loads]) / 5
    assert 0.95 <= np.mean(sigmas >= 1.645) < 1


def test_samples_outside_the_domain_count_as_the_worst():
    assert not lattice(0)({"heat": 96.0, "outlet": 0.0}).why
    near_the_edge = lattice(0)({"heat": 99.0, "outlet": 0.0})
    assert near_the_edge.why == "too hot"
    assert math.isnan(near_the_edge.bound)


def test_the_heat_at_a_predicted_power_is_that_after_a_ramp_to_it():
    history = PowerHistory(load_config().margins.core)
    history.update(0.0, 100.0)
    predicted = history.peek(600.0, 30.0)
    for time_s in np.arange(0.25, 600.1, 0.25):
        stepped = history.update(time_s, 100 - 70 * time_s / 600)
    assert predicted == pytest.approx(stepped, abs=0.05)
