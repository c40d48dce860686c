import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from smr_edge.core.errors import InputError
from smr_training.uq.bounds import allowance, highest_order, samples_needed, share_with_surrogate, wilks_bound
from smr_training.uq.distributions import Distribution
from smr_training.uq.study import Wilks


@pytest.mark.parametrize(
    ("coverage", "confidence", "sizes"),
    [
        (0.95, 0.95, [59, 93, 124, 153, 181]),
        (0.95, 0.99, [90, 130, 165, 198, 229]),
        (0.99, 0.95, [299, 473, 628, 773, 913]),
    ],
)
def test_sample_sizes_match_the_published_ones(coverage, confidence, sizes):
    wilks = Wilks(coverage=coverage, confidence=confidence)
    assert [samples_needed(order, wilks) for order in range(1, 6)] == sizes


@given(
    st.floats(0.5, 0.99),
    st.floats(0.51, 0.99),
    st.sampled_from(["upper", "lower", "both"]),
    st.integers(1, 12),
)
def test_the_needed_size_is_the_first_that_allows_the_order(coverage, confidence, side, order):
    wilks = Wilks(coverage=coverage, confidence=confidence, side=side)
    needed = samples_needed(order, wilks)
    assert highest_order(needed + 1, wilks) >= order > highest_order(max(needed - 2, 0), wilks)


def test_the_bound_is_the_right_order_statistic():
    values = np.random.default_rng(0).permutation(200) + 1.0
    assert wilks_bound(values, Wilks()).upper == 196
    assert wilks_bound(values, Wilks(side="lower", order=2)).lower == 2
    both = wilks_bound(np.arange(93.0), Wilks(side="both"))
    assert (both.lower, both.upper, both.confidence) == (0, 92, pytest.approx(0.950024, abs=1e-6))


@pytest.mark.parametrize(
    ("samples", "wilks", "needed"),
    [(58, Wilks(), 59), (92, Wilks(side="both"), 93), (123, Wilks(order=3), 124)],
)
def test_one_sample_too_few_is_an_error(samples, wilks, needed):
    with pytest.raises(InputError, match=f"needs {needed}"):
        wilks_bound(np.arange(samples, dtype=float), wilks)
    assert wilks_bound(np.arange(needed, dtype=float), wilks).confidence >= 0.95


@pytest.mark.parametrize("side", ["upper", "lower", "both"])
def test_bounds_cover_as_often_as_they_claim(side):
    draws = np.random.default_rng(1).random((1000, 93))
    bounds = [wilks_bound(row, Wilks(side=side)) for row in draws]
    covered = [min(bound.upper, 1) - max(bound.lower, 0) >= 0.95 for bound in bounds]
    assert np.mean(covered) == pytest.approx(0.95, abs=0.02)


def test_a_sample_without_a_result_counts_as_beyond_either_end():
    values = np.r_[np.nan, np.arange(1.0, 153.0)]
    both = wilks_bound(values, Wilks(side="both"))
    assert (both.order, both.lower, both.upper) == (2, 1, 152)
    assert wilks_bound(values, Wilks(order=1)).upper == np.inf


@pytest.mark.parametrize("groups", [130, 1000])
def test_the_bound_with_a_surrogates_error_is_95_95_where_95_percent_intervals_fail(groups):
    """The surrogate predicts x. It is exact, but for a spike of up to 10 that it misses where x < 0.04."""
    random = np.random.default_rng(0)
    grid = np.linspace(0, 1, 10_001)

    def errors(x):
        return np.where(x < 0.04, 10 - 200 * x, 0.0)

    def holds(bound):
        return np.mean(grid + errors(grid) <= bound) >= 0.95

    ours, plain = [], []
    for _ in range(100):
        share = share_with_surrogate(Wilks(), errors(random.random(groups)), 0.0, groups)
        x = random.random(1000)
        ours.append(holds(wilks_bound(x + share.half_width, share.wilks).upper))
        plain.append(holds(wilks_bound(x, Wilks()).upper))
    assert not share.assumes_normal
    assert np.mean(ours) >= 0.95 > 0.1 > np.mean(plain)


def test_few_left_out_groups_give_a_normal_tolerance_factor():
    share = share_with_surrogate(Wilks(), np.ones(20), 1.959964, 20)
    # The 99.5 % point of the normal distribution, and the 2.5 % point of chi-square with 20 degrees.
    assert share.half_width == pytest.approx(2.5758 * (20 / 9.591) ** 0.5, rel=1e-4)
    assert (share.assumes_normal, share.wilks.coverage, share.wilks.confidence) == (True, 0.96, 0.975)


def test_the_allowance_covers_as_often_as_it_claims():
    errors = np.random.default_rng(2).normal(0, 20, (1500, 4))
    covered = [allowance(row, Wilks()) >= 1.645 * 20 for row in errors]
    assert np.mean(covered) == pytest.approx(0.95, abs=0.02)


def test_a_bias_widens_the_allowance():
    assert allowance([39, 41, 40], Wilks()) > 40 > allowance([-1, 1, 0], Wilks())


@pytest.mark.parametrize(
    ("stated", "expected"),
    [
        ({"distribution": "normal", "mean": 2, "sigma": 3}, stats.norm(2, 3)),
        (
            {"distribution": "normal", "mean": 2, "sigma": 4, "min": 1, "max": 4},
            stats.truncnorm(-0.25, 0.5, 2, 4),
        ),
        ({"distribution": "lognormal", "median": 5, "sigma": 0.3}, stats.lognorm(0.3, scale=5)),
        ({"distribution": "uniform", "min": -1, "max": 3}, stats.uniform(-1, 4)),
        ({"distribution": "loguniform", "min": 1, "max": 1e4}, stats.loguniform(1, 1e4)),
        ({"distribution": "triangular", "min": 1, "mode": 2, "max": 5}, stats.triang(0.25, 1, 4)),
    ],
)
def test_distributions_have_the_stated_shape(stated, expected):
    shares = np.array([0.01, 0.3, 0.5, 0.99])
    assert Distribution(**stated).quantile(shares) == pytest.approx(expected.ppf(shares))
    assert np.isfinite(Distribution(**stated).quantile(np.array([0.0, 1.0]))).all()
