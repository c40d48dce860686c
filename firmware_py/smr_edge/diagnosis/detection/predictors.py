"""Empirical models of healthy behaviour. Each turns standardised readings into residuals.

Arrays are (variables,) for one run and (variables, runs) for many. A missing reading is NaN.
"""

import math
from collections.abc import Mapping
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from smr_edge.core.frame import Flags, Floats
from smr_edge.core.state import Saved, Stateful
from smr_edge.formulas import per_variable

Arrays = Mapping[str, NDArray[Any]]

LONGEST_STEP = 2.5  # in periods; after a longer gap the earlier rows say nothing of the present one


def likeliest_values(precision: Floats, centred: Floats, lost: Flags) -> Floats:
    """The mean of the `lost` channels given the others, under a Gaussian of mean zero."""
    pull = precision[np.ix_(lost, ~lost)] @ centred[~lost]
    return -np.linalg.solve(precision[np.ix_(lost, lost)], pull).astype(float)


class LinearPredictor(Stateful):
    """Residuals of three kinds: each channel by itself, given the others, and given the recent past.

    After them comes one for each channel in `frozen_tested`, which is 1 if its reading repeats exactly.
    """

    _window: Annotated[Floats, Saved("window")]
    _rows: Annotated[Floats, Saved("rows")]

    def __init__(self, arrays: Arrays, batch: tuple[int, ...]) -> None:
        self._weights, self._precision = arrays["weights"], arrays["precision"]
        self._offsets = per_variable(arrays["offsets"], batch)
        self._channels = len(self._precision)
        self._frozen_tested = arrays.get("frozen_tested")
        uses_past = self._weights[:, self._channels :].any(axis=1)
        self._needs_no_past = per_variable(~uses_past, batch)
        self._window = np.zeros((self._weights.shape[1], *batch))  # the newest row first
        self._rows = np.zeros(batch)  # how many consecutive rows had no missing reading

    def residuals(self, standard: Floats, steps: float) -> Floats:
        """The residuals of one row of standardised readings.

        `steps` is the time since the last row, in the model's periods.
        """
        count, missing = self._channels, np.isnan(standard)
        self._window[count:] = self._window[:-count]
        self._window[:count] = standard
        self._rows = self._rows * (steps <= LONGEST_STEP) + 1.0
        if np.count_nonzero(missing):
            self._impute(self._window[:count].reshape(count, -1), missing.reshape(count, -1))
            self._rows = self._rows * ~missing.any(axis=0)
        self._rows = np.asarray(self._rows)
        # Residuals that use past rows wait until the window holds no imputed value.
        usable = self._needs_no_past | (self._rows * count >= len(self._window))
        residuals = (self._weights @ self._window - self._offsets) * usable
        if self._frozen_tested is None:
            return residuals
        repeated = (self._window[:count] == self._window[count : 2 * count]) & ~missing
        return np.concatenate([residuals, repeated[self._frozen_tested]])

    def _impute(self, columns: Floats, missing: Flags) -> None:
        """Give each missing channel its likeliest value, so that it cannot cause an alarm."""
        for run in np.flatnonzero(missing.any(axis=0)):
            lost = missing[:, run]
            columns[lost, run] = likeliest_values(self._precision, columns[:, run], lost)


class NetworkPredictor(Stateful):
    """A network predicts the targets from low-passed inputs and, if autoregressive, its own last output.

    It never sees a measured target, so it cannot follow a fault.
    """

    inputs: Annotated[Floats, Saved("inputs")]
    prediction: Annotated[Floats, Saved("prediction")]
    _guessed: Annotated[float, Saved("guessed")]

    def __init__(self, arrays: Arrays, batch: tuple[int, ...]) -> None:
        self._hidden, self._output, self._feedback = arrays["hidden"], arrays["output"], arrays["feedback"]
        self._hidden_bias = per_variable(arrays["hidden_bias"], batch)
        self._output_bias = per_variable(arrays["output_bias"], batch)
        self._low_pass_rows = float(arrays["low_pass_rows"])
        self._targets = len(self._output)
        self.inputs = np.full((self._hidden.shape[1], *batch), np.nan)
        self.prediction = np.full((self._targets, *batch), np.nan)
        self._guessed = 1.0  # how much of the filters' state still comes from their first sample

    def residuals(self, standard: Floats, steps: float) -> Floats:
        """Each target minus its prediction, or zero where a reading is missing.

        `standard` has the targets first, then the inputs. `steps` is the time since the last row, in periods.
        """
        targets, inputs = standard[: self._targets], standard[self._targets :]
        share = -math.expm1(-steps / self._low_pass_rows) if self._low_pass_rows else 1.0
        moved = self.inputs + share * (inputs - self.inputs)
        self.inputs = np.where(np.isnan(self.inputs), inputs, np.where(np.isnan(inputs), self.inputs, moved))
        # The recurrence has to start somewhere, and the first measurement is the best guess.
        last = np.where(np.isnan(self.prediction), targets, self.prediction)
        fed_back = self._feedback @ last if self._feedback.any() else 0.0
        hidden = np.tanh(self._hidden @ self.inputs + fed_back + self._hidden_bias)
        self.prediction = self._output @ hidden + self._output_bias
        self._guessed *= 1 - share
        # Fade the residuals in while the filters settle.
        residuals = (targets - self.prediction) * (1 - self._guessed) ** 2
        return np.where(np.isnan(residuals) | np.isnan(inputs).any(axis=0), 0.0, residuals)
