import numpy as np
import pytest
from scipy.signal import lfilter

from smr_edge.diagnosis.detection.predictors import NetworkPredictor
from smr_training.anomaly.networks import fit_network, free_run_errors, free_run_loss


def test_the_gradient_through_time_matches_finite_differences():
    random = np.random.default_rng(0)
    shapes = {"hidden": (3, 4), "hidden_bias": 3, "feedback": (3, 2), "output": (2, 3), "output_bias": 2}
    weights, direction = ({k: random.normal(0, 0.5, shape) for k, shape in shapes.items()} for _ in range(2))
    segments = random.normal(size=(9, 5, 4)), random.normal(size=(9, 5, 2)), random.integers(0, 2, (9, 5, 1))
    gradient = free_run_loss(weights, *segments)[1]
    ahead, behind = (
        free_run_loss({k: weights[k] + step * direction[k] for k in shapes}, *segments)[0]
        for step in (1e-6, -1e-6)
    )
    assert sum((gradient[k] * direction[k]).sum() for k in shapes) == pytest.approx((ahead - behind) / 2e-6)


def test_only_the_autoregressive_network_learns_a_lag_that_it_was_not_given():
    drive = np.random.default_rng(1).normal(size=60).repeat(20)
    rows = np.column_stack([lfilter([0.15], [1, -0.85], drive), drive])
    fitted = np.arange(1200) < 900
    plain, recurrent = (
        fit_network([rows], fitted, 1, feedback, 0.0, 0).residuals[~fitted].std()
        for feedback in (False, True)
    )
    assert recurrent < 0.1 * plain


@pytest.mark.parametrize(("feedback", "low_pass_rows"), [(0.0, 3.0), (0.4, 0.0), (0.4, 7.0)])
def test_a_whole_stretch_gives_the_errors_that_the_box_does(feedback, low_pass_rows):
    random = np.random.default_rng(2)
    shapes = {"hidden": (5, 3), "hidden_bias": 5, "output": (2, 5), "output_bias": 2}
    weights = {name: random.normal(0, 0.5, shape) for name, shape in shapes.items()}
    weights["feedback"], stretch = random.normal(0, feedback, (5, 2)), random.normal(size=(60, 5))
    box = NetworkPredictor(weights | {"low_pass_rows": np.array(low_pass_rows)}, ())
    expected = [box.residuals(row, 1.0) for row in stretch]
    np.testing.assert_allclose(free_run_errors(weights, stretch, 2, low_pass_rows), expected, atol=1e-12)
