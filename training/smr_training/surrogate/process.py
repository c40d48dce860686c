"""Fitting a Gaussian process: its kernel by marginal likelihood, then its weights."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import cho_solve, cholesky, lapack, solve_triangular
from scipy.optimize import minimize

from smr_edge.core.frame import Floats
from smr_edge.margins.gaussian import Kernel, Posterior, Shape, correlation, squared_distances
from smr_edge.margins.regressors import Arrays, Process

Labels = NDArray[np.intp]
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
    x: Floats, y: Floats, search: Search, noises: Sequence[Floats], errors: Floats | float = 0.0
) -> tuple[Kernel, list[float]]:
    """Find the kernel with the highest marginal likelihood, and the variance of each of `noises`.

    `noises` are covariance patterns, such as the identity; `errors` is the covariance that is already known.
    scikit-learn's process is not used, because it cannot take such patterns.
    """
    inputs = x.shape[1]
    fixed = search.trend_variance * (1 + x @ x.T) + errors
    usual = np.log(2 * np.sqrt(inputs))

    def cost(logs: Floats) -> tuple[float, Floats]:
        """The negative log posterior and its gradient, from the log of each length and then each variance."""
        scaled = x / np.exp(logs[:inputs])
        squares = squared_distances(scaled, scaled)
        patterns = (correlation(squares, search.shape), *noises)
        terms = [
            variance * pattern for variance, pattern in zip(np.exp(logs[inputs:]), patterns, strict=True)
        ]
        factor = cholesky(sum(terms, fixed), lower=True, check_finite=False)
        weights = cho_solve((factor, True), y, check_finite=False)
        inverse = lapack.dpotri(factor, lower=True)[0]
        # Twice the derivative of the cost by the covariance matrix. LAPACK fills only the lower triangle.
        by_covariance = inverse + np.tril(inverse, -1).T - np.outer(weights, weights)
        slope = terms[0] * by_covariance
        if search.shape == "matern":
            distances = np.sqrt(5 * squares)
            slope *= (5 / 3) * (1 + distances) / (1 + distances + 5 / 3 * squares)
        by_length = slope.sum(1) @ np.square(scaled) - (scaled * (slope @ scaled)).sum(0)
        unusual = (logs[:inputs] - usual) / _PRIOR_SIGMA
        value = (y @ weights + unusual @ unusual) / 2 + np.log(factor.diagonal()).sum()
        by_variance = [np.vdot(by_covariance, term) / 2 for term in terms]
        return value, np.array([*by_length + unusual / _PRIOR_SIGMA, *by_variance])

    lengths = [(0.05, longest) for longest in np.broadcast_to(search.longest, inputs)]
    bounds = np.log([*lengths, search.variance, *[search.noise_variance] * len(noises)])
    start = np.clip([*[usual - 0.5] * inputs, 0.0, *[np.log(0.01)] * len(noises)], *bounds.T)
    limits = {"maxfun": 60, "ftol": 1e-4}
    found = np.exp(minimize(cost, start, jac=True, method="L-BFGS-B", bounds=bounds, options=limits).x)
    kernel = Kernel(found[:inputs], float(found[inputs]), search.trend_variance, search.shape)
    return kernel, found[inputs + 1 :].tolist()


def condition(kernel: Kernel, x: Floats, y: Floats, errors: Floats) -> Posterior:
    """The exact posterior given the data. `errors` is a variance for each row, or a covariance matrix."""
    covariance = kernel(x, x) + (np.diag(errors) if errors.ndim == 1 else errors)
    return Posterior(kernel, x, cho_solve((cholesky(covariance, lower=True), True), y), errors)


def fit_process(x: Floats, y: Floats, groups: Labels, seed: int, shape: Shape = "matern") -> Arrays:
    """Fit a process: exactly for a small table, or projected onto some of the rows of a large one.

    Each group may have an offset of its own. Without it, the kernel would bend to explain those offsets.
    """
    order = np.random.default_rng(seed).permutation(len(x))
    tuned, kept = order[:_TUNING_ROWS], np.sort(order[:_POINTS])
    patterns = [np.eye(len(tuned))]
    if len(np.unique(groups[tuned])) < len(tuned):
        patterns.append(1.0 * (groups[tuned, None] == groups[tuned]))
    kernel, (noise, *offsets) = fit_kernel(x[tuned], y[tuned], Search(shape), patterns)
    offset = sum(offsets)
    errors = np.full(len(kept), noise)
    if offset:
        errors = np.diag(errors) + offset * (groups[kept, None] == groups[kept])
    if len(x) <= _POINTS:
        return Process.arrays(condition(kernel, x, y, errors), noise + offset)
    weights = _projected_weights(kernel, x[kept], x, y, groups, noise, offset)
    return Process.arrays(Posterior(kernel, x[kept], weights, errors), noise + offset)


def _projected_weights(
    kernel: Kernel, points: Floats, x: Floats, y: Floats, groups: Labels, noise: float, offset: float
) -> Floats:
    """Generalised least squares on the kernel's features at `points`, in blocks of rows."""
    size = len(points)
    factor = cholesky(kernel(points, points) + 1e-9 * max(kernel.variance, 1) * np.eye(size), lower=True)
    # The target is appended as a last feature, so one matrix holds both sides of the normal equations.
    moments, carried = np.zeros((size + 1, size + 1)), np.zeros(size + 1)
    counts, order = np.bincount(groups), np.argsort(groups, kind="stable")
    shares = offset / (noise + offset * counts)
    ends = np.cumsum(counts) - 1
    for start in range(0, len(x), _BLOCK_ROWS):
        rows = order[start : start + _BLOCK_ROWS]
        features = solve_triangular(factor, kernel(points, x[rows]), lower=True, check_finite=False)
        block = np.column_stack([features.T, y[rows]])
        moments += block.T @ block
        if offset:
            # For each group that ends in this block, subtract the part that its offset explains.
            running = carried + np.cumsum(block, axis=0)
            last = np.flatnonzero(ends[groups[rows]] == start + np.arange(len(rows)))
            sums = np.diff(running[last], axis=0, prepend=0)
            moments -= (sums.T * shares[groups[rows[last]]]) @ sums
            carried = running[-1] - sums.sum(0)
    solution = np.linalg.solve(moments[:size, :size] + noise * np.eye(size), moments[:size, size])
    return solve_triangular(factor.T, solution)
