"""Fitting a Gaussian process: its kernel by marginal likelihood, then its weights."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import cho_solve, cholesky, lapack, solve_triangular
from scipy.optimize import minimize

from smr_edge.core.frame import Floats
from smr_edge.margins.gaussian import Kernel, Posterior, Shape, correlation, squared_distances
from smr_edge.margins.regressors import Arrays, Process

_TUNING_ROWS = 350
_POINTS = 800
_BLOCK_ROWS = 4096
_PRIOR_SIGMA = 2.0  # of the log length scales; it matters only with few rows


@dataclass(frozen=True)
class Search:
    """Where the hyperparameters may lie, in standardised units."""

    shape: Shape = "matern"
    longest: Floats | float = 1e3
    variance: tuple[float, float] = (1e-4, 1e3)
    noise_variance: tuple[float, float] = (1e-6, 2.0)
    trend_variance: float = 0.3


def fit_kernel(
    x: Floats, y: Floats, search: Search, errors: Floats | float = 0.0, noisy: Floats | float = 1.0
) -> tuple[Kernel, float]:
    """The likeliest kernel, and the noise variance that the `noisy` rows have beyond the known `errors`."""
    rows, inputs = x.shape
    fixed = search.trend_variance * (1 + x @ x.T) + errors
    usual = np.log(2 * np.sqrt(inputs))

    def cost(logs: Floats) -> tuple[float, Floats]:
        scaled, (variance, noise) = x / np.exp(logs[:-2]), np.exp(logs[-2:])
        squares = squared_distances(scaled, scaled)
        near = variance * correlation(squares, search.shape)
        covariance = near + fixed
        covariance.flat[:: rows + 1] += noise * noisy
        factor = cholesky(covariance, lower=True, check_finite=False)
        weights = cho_solve((factor, True), y, check_finite=False)
        inverse = lapack.dpotri(factor, lower=True)[0]
        pull = inverse + np.tril(inverse, -1).T - np.outer(weights, weights)
        slope = near
        if search.shape == "matern":
            distances = np.sqrt(5 * squares)
            slope = near * (5 / 3) * (1 + distances) / (1 + distances + 5 / 3 * squares)
        slope = slope * pull
        by_length = slope.sum(1) @ np.square(scaled) - (scaled * (slope @ scaled)).sum(0)
        unusual = (logs[:-2] - usual) / _PRIOR_SIGMA
        by_variances = [np.vdot(pull, near) / 2, noise * (pull.diagonal() * noisy).sum() / 2]
        value = (y @ weights + unusual @ unusual) / 2 + np.log(factor.diagonal()).sum()
        return value, np.concatenate([by_length + unusual / _PRIOR_SIGMA, by_variances])

    lengths = [(0.05, longest) for longest in np.broadcast_to(search.longest, inputs)]
    bounds = np.log([*lengths, search.variance, search.noise_variance])
    start = np.clip([*[usual - 0.5] * inputs, 0.0, np.log(0.01)], *bounds.T)
    best = minimize(
        cost, start, jac=True, method="L-BFGS-B", bounds=bounds, options={"maxfun": 60, "ftol": 1e-4}
    )
    found = np.exp(best.x)
    return Kernel(found[:-2], float(found[-2]), search.trend_variance, search.shape), float(found[-1])


def condition(kernel: Kernel, x: Floats, y: Floats, errors: Floats) -> Posterior:
    covariance = kernel(x, x) + (np.diag(errors) if errors.ndim == 1 else errors)
    return Posterior(kernel, x, cho_solve((cholesky(covariance, lower=True), True), y), errors)


def fit_process(x: Floats, y: Floats, seed: int, shape: Shape = "matern") -> Arrays:
    """Exact for a small table. A large one is projected onto some of its rows, which give the variance."""
    order = np.random.default_rng(seed).permutation(len(x))
    kernel, noise = fit_kernel(x[order[:_TUNING_ROWS]], y[order[:_TUNING_ROWS]], Search(shape))
    if len(x) <= _POINTS:
        return Process.arrays(condition(kernel, x, y, np.full(len(x), noise)), noise)
    points = x[order[:_POINTS]]
    factor = cholesky(kernel(points, points) + 1e-9 * max(kernel.variance, 1) * np.eye(_POINTS), lower=True)
    gram, moment = noise * np.eye(_POINTS), np.zeros(_POINTS)
    for start in range(0, len(x), _BLOCK_ROWS):
        block = slice(start, start + _BLOCK_ROWS)
        features = solve_triangular(factor, kernel(points, x[block]), lower=True, check_finite=False)
        gram += features @ features.T
        moment += features @ y[block]
    weights = solve_triangular(factor.T, np.linalg.solve(gram, moment))
    return Process.arrays(Posterior(kernel, points, weights, np.full(_POINTS, noise)), noise)
