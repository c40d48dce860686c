"""Streams readings through a bundle from `smr train anomaly`, on the box and for `smr predict`."""

from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import ValidationError

from smr_edge.bundles.bundle import Bundle
from smr_edge.config.schema import Schema
from smr_edge.core.errors import InputError
from smr_edge.core.frame import Floats
from smr_edge.diagnosis.blame import CHANNELS_NAMED, Verdict
from smr_edge.diagnosis.formulas import per_variable
from smr_edge.diagnosis.memory import Remembering
from smr_edge.diagnosis.predictors import Arrays, LinearPredictor, NetworkPredictor
from smr_edge.diagnosis.watching import Latch, Tests, Tuning
from smr_edge.tables.table import Table

Method = Literal["linear", "feedforward", "autoregressive"]

FARTHEST = 1e9  # deviations; keeps the squares of a wild reading finite


class Settings(Schema):
    method: Method
    tuning: Tuning


def predictor_for(
    method: Method, arrays: Arrays, batch: tuple[int, ...] = ()
) -> LinearPredictor | NetworkPredictor:
    return (LinearPredictor if method == "linear" else NetworkPredictor)(arrays, batch)


class EmpiricalModel(Remembering):
    _remembered = ("_predictor", "_tests", "latch")

    def __init__(self, bundle: Bundle, batch: tuple[int, ...] = ()) -> None:
        self._arrays = arrays = bundle.arrays
        try:
            settings = Settings.model_validate(bundle.manifest.settings)
            self._centre, self._scale = (per_variable(arrays[name], batch) for name in ("centre", "scale"))
            self._predictor = predictor_for(settings.method, arrays, batch)
            self._tests = Tests(arrays, settings.tuning, batch)
        except (ValidationError, KeyError):
            raise InputError(
                f"{bundle.source}: not an anomaly model of this version; train it again"
            ) from None
        self.latch = Latch(settings.tuning, len(arrays["deviations"]) + 1, batch)

    def step(self, values: Floats, steps: float = 1.0, judged: Any = True) -> Floats:
        """The score of one row, where 1 is the threshold.

        `steps` is the time since the last row, in periods. A run that is not `judged` adds no evidence.
        """
        standard = np.minimum(np.maximum((values - self._centre) / self._scale, -FARTHEST), FARTHEST)
        scores = self._tests.step(self._predictor.residuals(standard, steps) * judged)
        self.latch.update(scores)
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
        # An error in this sensor alone reaches each residual by its weight, plus noise.
        reach = (self._arrays["gains"][:, ranked[0]] / self._arrays["deviations"]) ** 2
        allowed = 2 * excess[witness] * reach / reach[witness] + 3 + 0.2 * excess[witness]
        return Verdict(tuple(ranked), bool((excess <= allowed).all()))


def predict_table(
    bundle: Bundle, table: Table, time_column: str | None = None, group_column: str | None = None
) -> dict[str, NDArray[Any]]:
    """Each run starts afresh. Rows that come faster than the model's period repeat its last result."""
    values = table.matrix(bundle.input_names)
    period_s = bundle.manifest.sample_period_s
    times_s = table.times_s(time_column, group_column, period_s) if period_s else np.arange(table.rows)
    scores, alarms, channels = (
        np.zeros(table.rows),
        np.zeros(table.rows, np.int8),
        np.zeros(table.rows, np.intp),
    )
    for rows in table.runs(group_column).values():
        model = EmpiricalModel(bundle)
        clock = (times_s[rows] / (period_s or 1.0)).tolist()
        before = stepped = clock[0] - 1.0
        unread = np.full(values.shape[1], np.nan)  # a slow channel's sample may fall between two steps
        for row, now in zip(rows.tolist(), clock, strict=True):
            unread = np.where(np.isnan(values[row]), unread, values[row])
            if now - stepped + (now - before) / 2 >= 1:
                result = model.step(unread, now - stepped), model.latch.active, model.suspicion().argmax()
                stepped, unread = now, unread * np.nan
            scores[row], alarms[row], channels[row] = result
            before = now
    return {"score": scores, "alarm": alarms, "channel": np.array(bundle.input_names)[channels]}
