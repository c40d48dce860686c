"""The reflood surrogates beside the physics, on runs that they were not trained on. Speed is in CPU time."""

import time
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path

import numpy as np

from smr_edge.bundles.bundle import load_bundle
from smr_edge.core.frame import Floats
from smr_edge.margins.regressors import Method
from smr_edge.margins.surrogate import Surrogate
from smr_edge.margins.surrogate_tables import accuracy
from smr_sim.reflood.case import load_case
from smr_training.reflood_runs import PLANT, RBHT, ConditionRanges, Runs, run_physics
from smr_training.shipped.reflood import SEED
from smr_training.surrogate.samples import SurrogateSamples
from smr_training.surrogate.training import FitOptions, train_surrogate
from smr_training.uq.study import Study, find_study, load_study

_UNSEEN_SEED = SEED + 1
_TREND_POINTS = 20
_RIVAL_RUNS = 800
_RIVALS: tuple[Method, ...] = ("network", "forest", "gp")

Peak = Callable[[Floats], Floats]


def _physics_peaks(conditions: ConditionRanges, inputs: Floats) -> Floats:
    return run_physics(conditions, inputs, jobs=1).peak_k


def _history_peaks(model: Surrogate, time_s: Floats, inputs: Floats) -> Floats:
    rows = np.column_stack([inputs.repeat(len(time_s), axis=0), np.tile(time_s, len(inputs))])
    return model.mean(rows).reshape(len(inputs), -1).max(axis=1)


def trends_k(peak: Peak, conditions: ConditionRanges, study: Study) -> dict[str, float]:
    """The mean change in the peak as each input goes from its 5 % to its 95 % point, the others as drawn."""
    nominal = dict(load_case(conditions.case).conditions)

    def mean_k(shares: Floats) -> float:
        values = nominal | dict(zip(study.inputs, study.inputs_at(shares).T, strict=True))
        return float(
            peak(np.column_stack(np.broadcast_arrays(*(values[name] for name in conditions.ranges)))).mean()
        )

    drawn = np.random.default_rng(0).random((_TREND_POINTS, len(study.inputs)))
    return {
        name: mean_k(np.where(moved, 0.95, drawn)) - mean_k(np.where(moved, 0.05, drawn))
        for name, moved in zip(study.inputs, np.eye(len(study.inputs), dtype=bool), strict=True)
    }


def _trend_line(found_k: Mapping[str, float], physics_k: Mapping[str, float]) -> str:
    agreeing = sum(found_k[name] * change_k > 0 for name, change_k in physics_k.items())
    return f"trends {', '.join(f'{k:+.1f}' for k in found_k.values())} K: {agreeing} of {len(found_k)} signs"


def _seconds(function: Peak, inputs: Floats) -> float:
    started_s, calls = time.process_time(), 0
    while (spent_s := time.process_time() - started_s) < 0.1:
        function(inputs)
        calls += 1
    return spent_s / calls


def _error_line(model: Surrogate, unseen: SurrogateSamples) -> str:
    mean, lower, upper, outside = model.predict(unseen.x)
    covered = np.mean((lower <= unseen.y) & (unseen.y <= upper))
    return (
        f"RMSE {accuracy(unseen.y, mean)['rmse']:.2f} K, worst {np.abs(mean - unseen.y).max():.0f} K, "
        f"95 % interval covers {100 * covered:.1f} %, {100 * outside.mean():.1f} % flagged outside"
    )


class _Comparison:
    """Compares surrogates of one case with fresh runs of the physics."""

    def __init__(self, conditions: ConditionRanges, study_name: str, count: int) -> None:
        self._conditions, self._study = conditions, load_study(find_study(study_name))
        self._physics_k = trends_k(
            partial(_physics_peaks, conditions), conditions, self._study
        )  # and numba warms up
        started_s = time.process_time()
        self._unseen: Runs = run_physics(conditions, conditions.spread(count, _UNSEEN_SEED), jobs=1)
        self._physics_s = time.process_time() - started_s
        trends = ", ".join(f"{name} {change_k:+.1f}" for name, change_k in self._physics_k.items())
        self.heading = (
            f"{conditions.case}: {count} unseen runs of {1e3 * self._physics_s / count:.1f} ms\n"
            f"  physics trends in the study {study_name}, K: {trends}"
        )

    def _speed_and_trends(self, peak: Peak) -> Iterator[str]:
        inputs = self._unseen.inputs
        together = self._physics_s / _seconds(peak, inputs)
        alone = self._physics_s / len(inputs) / _seconds(peak, inputs[:1])
        yield f"    {together:,.0f} times faster in one batch, {alone:,.0f} times one run at a time"
        yield f"    {_trend_line(trends_k(peak, self._conditions, self._study), self._physics_k)}"

    def peak(self, name: str, model: Surrogate) -> Iterator[str]:
        yield f"  {name}: {_error_line(model, self._unseen.peaks())}"
        yield from self._speed_and_trends(model.mean)

    def history(self, name: str, model: Surrogate) -> Iterator[str]:
        peak = partial(_history_peaks, model, self._unseen.time_s)
        yield f"  {name}: {_error_line(model, self._unseen.histories())}"
        yield f"    its peak: RMSE {accuracy(self._unseen.peak_k, peak(self._unseen.inputs))['rmse']:.2f} K"
        yield from self._speed_and_trends(peak)


def measure(models: Path, count: int, rivals: bool) -> Iterator[str]:
    """Yield the benchmark's lines. With `rivals`, other methods are trained and scored too."""
    names = ("reflood-peak", "reflood-rbht-peak", "reflood-rbht-history")
    plant, peak, history = (Surrogate(load_bundle(models / name, "surrogate")) for name in names)
    comparison = _Comparison(PLANT, "reference-plant", count)
    yield comparison.heading
    yield from comparison.peak(names[0], plant)
    comparison = _Comparison(RBHT, "rbht-8009", count)
    yield comparison.heading
    yield from comparison.peak(names[1], peak)
    yield from comparison.history(names[2], history)
    if rivals:
        samples = run_physics(RBHT, RBHT.spread(_RIVAL_RUNS, SEED)).peaks()
        for method in _RIVALS:
            model = Surrogate(train_surrogate(samples, FitOptions(model=method)))
            yield from comparison.peak(f"{method} on {_RIVAL_RUNS} runs", model)
