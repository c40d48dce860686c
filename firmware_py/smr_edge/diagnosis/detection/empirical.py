"""Streams readings through a bundle from `smr train anomaly`, on the box and for `smr predict`."""

from collections.abc import Iterable
from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import ValidationError

from smr_edge.bundles.bundle import Bundle
from smr_edge.config.schema import Schema
from smr_edge.core.errors import InputError
from smr_edge.core.frame import Flags, Floats
from smr_edge.core.state import Saved, Stateful
from smr_edge.diagnosis.detection.blame import CHANNELS_NAMED, Verdict
from smr_edge.diagnosis.detection.predictors import Arrays, LinearPredictor, NetworkPredictor
from smr_edge.diagnosis.detection.regions import RegionalPredictor
from smr_edge.diagnosis.detection.residual_tests import Latch, ResidualTests, Tuning
from smr_edge.formulas import per_variable
from smr_edge.tables.table import Table

Method = Literal["linear", "feedforward", "autoregressive"]
Predictions = dict[str, NDArray[Any]]

FARTHEST = 1e9  # deviations; keeps the squares of a wild reading finite
PERIOD_TOLERANCE = 1.5  # a table's rows may be this many of the model's periods apart
FEWEST_PERIODS = 10  # that a table of faster rows must span: the shortest average needs about as many


class AnomalySettings(Schema):
    """The settings in an anomaly model's manifest."""

    method: Method
    tuning: Tuning
    operating_point: tuple[str, ...] = ()  # the inputs that choose the region; see `regions`


def _predictor_for(
    settings: AnomalySettings, arrays: Arrays, batch: tuple[int, ...]
) -> LinearPredictor | NetworkPredictor | RegionalPredictor:
    if settings.operating_point:
        return RegionalPredictor(arrays, batch)
    return LinearPredictor(arrays, batch) if settings.method == "linear" else NetworkPredictor(arrays, batch)


class EmpiricalModel(Stateful):
    """Runs one trained anomaly model: its predictor, the tests on its residuals, and its alarm latch."""

    _predictor: Annotated[LinearPredictor | NetworkPredictor | RegionalPredictor, Saved("predictor")]
    _tests: Annotated[ResidualTests, Saved("tests")]
    latch: Annotated[Latch, Saved("latch")]

    def __init__(self, bundle: Bundle, batch: tuple[int, ...] = ()) -> None:
        self._arrays = arrays = bundle.arrays
        try:
            settings = AnomalySettings.model_validate(bundle.manifest.settings)
            self._centre, self._scale = (per_variable(arrays[name], batch) for name in ("centre", "scale"))
            self._predictor = _predictor_for(settings, arrays, batch)
            self._tests = ResidualTests(arrays, settings.tuning, batch)
        except (ValidationError, KeyError):
            raise InputError(
                f"{bundle.source}: not an anomaly model of this version; train it again"
            ) from None
        self.latch = Latch(settings.tuning, len(arrays["deviations"]) + 1, batch)
        self._never_outside = np.zeros(batch, bool)

    @property
    def outside(self) -> Flags:
        """Whether the last row was at an operating point that the model never saw, or at an unknown one."""
        if isinstance(self._predictor, RegionalPredictor):
            return self._predictor.outside
        return self._never_outside

    @property
    def alarm(self) -> Flags:
        """Whether the model is in alarm. It never is while it is outside."""
        if isinstance(self._predictor, RegionalPredictor):
            return self.latch.active & ~self.outside
        return self.latch.active

    def step(self, values: Floats, steps: float = 1.0, judged: Any = True) -> Floats:
        """The score of one row, where 1 is the threshold. It is 0 while the model is outside.

        `steps` is the time since the last row, in periods. A run that is not `judged` adds no evidence.
        """
        standard = np.minimum(np.maximum((values - self._centre) / self._scale, -FARTHEST), FARTHEST)
        scores = self._tests.step(self._predictor.residuals(standard, steps) * judged)
        self.latch.update(scores)
        if isinstance(self._predictor, RegionalPredictor):
            return scores.max(axis=0) * ~self.outside
        return scores.max(axis=0)

    def suspicion(self, run: tuple[int, ...] = ()) -> Floats:
        """For each input, how unusual the worst of its residuals is."""
        worst = np.zeros(len(self._centre))
        np.maximum.at(worst, self._arrays["owners"], self._tests.suspicion(run))
        return worst

    def verdict(self, run: tuple[int, ...] = ()) -> Verdict:
        """A sensor is to blame if the other channels contradict it, and its error explains theirs."""
        suspicion = self.suspicion(run)
        ranked = [
            int(row) for row in np.argsort(-suspicion, kind="stable")[:CHANNELS_NAMED] if suspicion[row]
        ]
        witness = self._arrays["witnesses"][ranked[0]] if ranked else -1
        if witness < 0:
            return Verdict(tuple(ranked), False)
        excess = np.maximum(self._tests.energy(run) - 1, 0.0)
        gains = self._arrays["gains"]
        if isinstance(self._predictor, RegionalPredictor):
            gains = gains[self._predictor.region[run]]
        # An error in this sensor alone reaches each residual by its weight, plus noise.
        reach = (gains[:, ranked[0]] / self._arrays["deviations"]) ** 2
        allowed = 2 * excess[witness] * reach / reach[witness] + 3 + 0.2 * excess[witness]
        return Verdict(tuple(ranked), bool((excess <= allowed).all()))


def predict_table(
    bundle: Bundle, table: Table, time_column: str | None = None, group_column: str | None = None
) -> Predictions:
    """The columns `score`, `alarm`, `channel` and `outside`, with one row for each row of the table."""
    values = table.matrix(bundle.input_names)
    runs = list(table.runs(group_column).values())
    period_s = bundle.manifest.sample_period_s
    if not period_s:
        return predict_rows(bundle, values, np.arange(table.rows, dtype=float), runs)
    times_s = table.times_s(time_column, group_column, period_s)
    if row_period_s := table.period_s(time_column, group_column):
        longest_run_s = max(times_s[rows[-1]] - times_s[rows[0]] for rows in runs)
        check_period(table.source, row_period_s, longest_run_s, period_s)
    return predict_rows(bundle, values, times_s, runs)


def check_period(source: str, row_period_s: float, longest_run_s: float, period_s: float) -> None:
    """Refuse rows that are too far apart for the model, or that it would step through only a few times."""
    mismatch = f"{source}: its rows are {row_period_s:g} s apart, but the model runs every {period_s:g} s"
    advice = f"check the unit of the time column, or train a model on rows {row_period_s:g} s apart"
    if row_period_s > PERIOD_TOLERANCE * period_s:
        raise InputError(f"{mismatch}; {advice}")
    if row_period_s * PERIOD_TOLERANCE < period_s and longest_run_s < FEWEST_PERIODS * period_s:
        raise InputError(f"{mismatch}, and no run lasts {FEWEST_PERIODS} such periods; {advice}")


def predict_rows(
    bundle: Bundle, values: Floats, times_s: Floats, runs: Iterable[NDArray[np.intp]]
) -> Predictions:
    """Stream the rows of each run through a fresh model. Rows that are in no run get zeros.

    Rows that come faster than the model's period repeat its last result.
    """
    scores = np.zeros(len(values))
    alarms, outside = np.zeros((2, len(values)), np.int8)
    channels = np.zeros(len(values), np.intp)
    for rows in runs:
        model = EmpiricalModel(bundle)
        periods = (times_s[rows] / (bundle.manifest.sample_period_s or 1.0)).tolist()
        before = stepped = periods[0] - 1.0
        unread = np.full(values.shape[1], np.nan)  # a slow channel's sample may fall between two steps
        for row, now in zip(rows.tolist(), periods, strict=True):
            unread = np.where(np.isnan(values[row]), unread, values[row])
            # Step at the row nearest to the time that is due, so that jitter does not skip a step.
            if now - stepped + (now - before) / 2 >= 1:
                score = model.step(unread, now - stepped)
                result = score, model.alarm, model.suspicion().argmax(), model.outside
                stepped, unread = now, unread * np.nan
            scores[row], alarms[row], channels[row], outside[row] = result
            before = now
    names = np.array(bundle.input_names)[channels]
    return {"score": scores, "alarm": alarms, "channel": names, "outside": outside}
