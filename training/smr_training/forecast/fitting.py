"""Fits a forecast model to prepared stretches: the responses, the traits, and the corrections."""

from collections.abc import Sequence

import numpy as np

from smr_edge.core.frame import Floats
from smr_edge.forecast.filters import LagChain
from smr_edge.forecast.model import RECENT_LAG, ForecastModel, Layout, change_of, features_of, lag_differences
from smr_edge.forecast.tables import held, history_of
from smr_training.forecast.correction import Samples, fit_correction
from smr_training.forecast.preparation import Part, Split
from smr_training.forecast.response import RegimeRows, Singles, fit_response

_MOST_SAMPLES = 20_000
_TRAITS_WORTH = 0.99  # traits are used if they cut the errors to this share
_FEWEST_UPDATES, _MOST_UPDATES, _ROWS_PER_UPDATE = 6000, 40_000, 6


def _rows(layout: Layout, parts: Sequence[Part], setting: Sequence[int]) -> RegimeRows:
    """The rows of one regime. A missing reading takes the value before it, or else the channel's mean."""
    chain = LagChain(layout.setpoint_lags_s, layout.period_s)
    discrete = [layout.setpoints.index(name) for name in layout.discrete]
    features, readings, last, numbers, count = [], [], [], [], 0
    for number, (stretch, start, stop) in enumerate(parts):
        steps = start + np.flatnonzero((stretch.setpoints[start:stop, discrete] == setting).all(axis=1))
        if len(steps):
            states = chain.run(chain.at_rest(stretch.setpoints[0]), stretch.setpoints[: steps[-1] + 1])
            features.append(features_of(states[steps]).astype(np.float32))
            readings.append(held(stretch.readings[:stop], np.nan)[steps].astype(np.float32))
            ends = np.append(np.flatnonzero(np.diff(steps) > 1), len(steps) - 1)
            last.append(count + ends[np.searchsorted(ends, np.arange(len(steps)))])
            numbers.append(np.full(len(steps), number))
            count += len(steps)
    joined = np.concatenate(readings)
    means = np.nansum(joined, axis=0, dtype=float) / np.maximum(np.isfinite(joined).sum(axis=0), 1)
    filled = np.where(np.isnan(joined), means.astype(np.float32), joined)
    return RegimeRows(np.concatenate(features), filled, np.concatenate(last), np.concatenate(numbers))


def _samples(model: ForecastModel, parts: Sequence[Part], most: int) -> Samples:
    """Evenly spaced origins inside the domain. No outcome lies beyond the end of its part."""
    steps, gathered = np.array(model.layout.steps), []
    stride = sum(part.stop - part.start for part in parts) // most + 1
    runs = {run: number for number, run in enumerate(dict.fromkeys(part.stretch.run for part in parts))}
    for number, (stretch, start, stop) in enumerate(parts):
        history = history_of(model, stretch.readings[:stop], stretch.setpoints[:stop])
        rows = np.arange(start + number % stride, stop, stride)
        rows = rows[~history.response.outside[rows]]
        if not len(rows):
            continue
        origins, then = history.origins(model, rows), history.response.at(rows[:, None] + steps)
        change = change_of(origins, then)
        later = np.pad(stretch.readings[:stop], [(0, steps[-1]), (0, 0)], constant_values=np.nan)
        unknown = then.outside[..., None] | np.isnan(stretch.readings[rows, None])
        outcome = np.where(unknown, np.nan, later[rows[:, None] + steps] - origins.values[:, None])
        gathered.append(
            Samples(
                run=np.full(len(rows), runs[stretch.run]),
                response=origins.values,
                activity=origins.response.activity,
                residuals=origins.residuals,
                typical_residuals=origins.typical_residuals.astype(np.float32),
                response_change=change.whole.astype(np.float32),
                change_by_traits=change.by_traits.astype(np.float32),
                later_activity=then.activity,
                outcome=outcome.astype(np.float32),
                regime=origins.response.regime,
                later_regime=then.regime,
            )
        )
    return Samples._make(np.concatenate(arrays) for arrays in zip(*gathered, strict=True))


def _trait_weights(model: ForecastModel, parts: Sequence[Part], traits: Sequence[Singles]) -> Floats:
    """For each regime, the inverse variance of the residuals that the parts' own traits leave unexplained."""
    shape = (len(traits), model.residual_chain.size, len(model.layout.channels))
    sums, counts = np.zeros(shape), np.zeros((len(traits), 1, 1))
    for number, (stretch, start, stop) in enumerate(parts):
        history = history_of(model, stretch.readings[:stop], stretch.setpoints[:stop])
        regimes = history.response.regime[start:stop]
        for regime in np.unique(regimes[~history.response.outside[start:stop]]):
            states = history.residuals[start:stop][regimes == regime]
            sums[regime] += np.sum(
                lag_differences(states[:, :, 0] - traits[regime][number] @ states[:, :, 1:]) ** 2, axis=0
            )
            counts[regime] += len(states)
    return np.where(sums > 1e-12 * counts, counts / (sums + 1e-30), 0.0)


def _typical_errors(samples: Samples, regime: int) -> Floats:
    """For each channel, the mean error of a forecast in which the residual stays as it is."""
    chosen = samples.ending_in(regime)
    return (
        np.nansum(
            abs(chosen.outcome - chosen.response_change - chosen.residuals[:, None, RECENT_LAG]), axis=(0, 1)
        )
        + 1e-9
    )


def fit_model(layout: Layout, split: Split, random: np.random.Generator) -> ForecastModel:
    """Each regime's response, its use of traits if that helps on the tuning rows, and its correction."""
    networks, traits, horizons_tuned = [], [], []
    for setting in layout.regimes:
        rows, tuning = _rows(layout, split.fitting, setting), _rows(layout, split.tuning, setting)
        updates = int(np.clip(len(rows.last) // _ROWS_PER_UPDATE, _FEWEST_UPDATES, _MOST_UPDATES))
        network, of_parts = fit_response(rows, tuning, layout, updates, random)
        networks.append(network)
        horizons_tuned.append(len(tuning.last) / np.maximum(layout.steps, layout.steps[-1] / 3))
        traits.append(np.pad(of_parts, [(0, len(split.fitting) - len(of_parts)), (0, 0)]))
    model = ForecastModel(layout, networks, [])

    without = _samples(model, split.tuning, _MOST_SAMPLES // 5)
    for network, weights in zip(networks, _trait_weights(model, split.fitting, traits), strict=True):
        network.trait_weights = weights
    with_traits = _samples(model, split.tuning, _MOST_SAMPLES // 5)
    for number, network in enumerate(networks):
        if np.mean(_typical_errors(with_traits, number) / _typical_errors(without, number)) > _TRAITS_WORTH:
            network.trait_weights *= 0.0

    samples, tuning_samples = (
        _samples(model, parts, _MOST_SAMPLES) for parts in (split.fitting, split.tuning)
    )
    tuning_samples = tuning_samples._replace(run=-1 - tuning_samples.run) if split.by_run else tuning_samples
    corrections = [
        fit_correction(number, samples, tuning_samples, count) for number, count in enumerate(horizons_tuned)
    ]
    return ForecastModel(layout, networks, corrections)
