"""The first-order lags behind `lag` and `rate`, which give expressions a memory."""

import math
from typing import Annotated, NamedTuple

import numpy as np

from smr_edge.core.frame import Floats
from smr_edge.core.state import Saved, Stateful
from smr_edge.formulas.compiled import Formulas
from smr_edge.formulas.runs import per_variable


class FilterStep(NamedTuple):
    """One step of every filter. Its change is `(before - input) * gains`, and its rate `change * per_s`."""

    before: Floats
    gains: Floats
    per_s: Floats


class Filters(Stateful):
    """Evaluates formulas step by step, and keeps the state of their filters.

    Each starts at its first input. While its input is unknown it keeps its value, and catches up afterwards.
    """

    _lagged: Annotated[Floats, Saved("lagged")]
    _waited_s: Annotated[Floats, Saved("waited_s")]

    def __init__(self, formulas: Formulas, batch: tuple[int, ...]) -> None:
        self._formulas = formulas
        self._for_floats = None if batch else formulas.for_floats()
        self._coefficients = formulas.coefficients.tolist()
        self._decay_per_s = per_variable(-1 / formulas.time_constants_s, batch)
        self._lagged = np.full((len(self._decay_per_s), *batch), np.nan)
        self._waited_s = np.zeros_like(self._lagged)
        self.after_restore()

    def after_restore(self) -> None:
        self._all_current = False  # every filter had an input in the last step
        self._usual_s = math.nan  # the length of step that `_usual_factors` are for, if all are current
        self._usual_factors: list[list[float]] = []

    def evaluate(self, elapsed_s: float, values: Floats, measured: Floats | None = None) -> Floats:
        """Advance the filters, and return what `Formulas.evaluate` would."""
        if self._for_floats is None:
            return self._evaluate_runs(elapsed_s, values, measured)
        if self._all_current and elapsed_s == self._usual_s:
            before, factors = self._lagged.tolist(), self._usual_factors
        else:
            before, *factors = (part.tolist() for part in self._step(elapsed_s))
            if self._all_current:
                self._usual_s, self._usual_factors = elapsed_s, factors
        listed = values.tolist()
        outputs, lagged = self._for_floats(
            listed, listed if measured is None else measured.tolist(), self._coefficients, before, *factors
        )
        self._keep(elapsed_s, np.fromiter(lagged, float, len(lagged)), all_known=math.isfinite(sum(lagged)))
        return np.fromiter(outputs, float, len(outputs))

    def _evaluate_runs(self, elapsed_s: float, values: Floats, measured: Floats | None) -> Floats:
        before, gains, per_s = self._step(elapsed_s)
        lagged = np.empty_like(self._lagged)

        def filtering(places: slice, inputs: Floats) -> tuple[Floats, Floats]:
            change = (before[places] - inputs) * gains[places]
            lagged[places] = before[places] + change
            return lagged[places], change * per_s[places]

        with np.errstate(all="ignore"):
            outputs = self._formulas.evaluate(values, filtering, measured=measured)
        self._keep(elapsed_s, lagged, all_known=bool(np.isfinite(lagged).all()))
        return outputs

    def _step(self, elapsed_s: float) -> FilterStep:
        waited_s = self._waited_s + elapsed_s
        step = FilterStep(self._lagged, np.expm1(waited_s * self._decay_per_s), np.reciprocal(waited_s))
        if self._all_current or not np.count_nonzero(unstarted := np.isnan(self._lagged)):
            return step
        # A filter that has had no input yet goes the whole way from zero, and shows no rate.
        step.gains[unstarted], step.per_s[unstarted] = -1.0, 0.0
        return step._replace(before=np.where(unstarted, 0.0, self._lagged))

    def _keep(self, elapsed_s: float, lagged: Floats, all_known: bool) -> None:
        """Take over the new values of the filters that had an input. The others wait."""
        if all_known:
            self._lagged = lagged
            if not self._all_current:
                self._waited_s.fill(0.0)
        else:
            known = np.isfinite(lagged)
            self._lagged = np.where(known, lagged, self._lagged)
            self._waited_s += elapsed_s
            self._waited_s[known] = 0.0
        self._all_current = all_known
