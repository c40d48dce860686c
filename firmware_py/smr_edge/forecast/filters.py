"""A chain of first-order lags, which sums up a signal's past in a few numbers."""

from collections.abc import Sequence

import numpy as np

from smr_edge.core.frame import Floats

_BLOCK_STEPS = 48  # a long series is filtered in blocks, each with one matrix product


class LagChain:
    """Each lag filters the one before it. A state has the shape (size, signals); row 0 is the signal."""

    def __init__(self, time_constants_s: Sequence[float], period_s: float) -> None:
        kept = [0.0, *np.exp(-period_s / np.array(time_constants_s))]
        self.size = len(kept)
        self._transition, self._gain = np.zeros((self.size, self.size)), np.ones(self.size)
        for row in range(1, self.size):
            self._transition[row] = (1 - kept[row]) * self._transition[row - 1]
            self._transition[row, row] += kept[row]
            self._gain[row] = (1 - kept[row]) * self._gain[row - 1]
        self._block = self.projection(range(1, _BLOCK_STEPS + 1))

    def at_rest(self, signals: Floats) -> Floats:
        """The state after the signals (..., signals) have stood still for ever."""
        return np.repeat(signals[..., None, :], self.size, axis=-2)

    def held(self, state: Floats, signals: Floats, steps: int) -> Floats:
        """The state after the signals have had these values for some periods."""
        transition = self._transition if steps == 1 else np.linalg.matrix_power(self._transition, steps)
        return transition @ (state - signals) + signals

    def projection(self, steps: Sequence[int]) -> "Projection":
        """Prepare to find the states after these numbers of periods, in rising order."""
        powers = [np.eye(self.size)]
        for _ in range(steps[-1]):
            powers.append(self._transition @ powers[-1])
        impulse = np.array(powers) @ self._gain
        of_signals = np.zeros((len(steps), self.size, steps[-1]))
        for row, count in enumerate(steps):
            of_signals[row, :, :count] = impulse[:count][::-1].T
        return Projection(np.array([powers[count] for count in steps]), of_signals)

    def run(self, state: Floats, series: Floats) -> Floats:
        """The state after each row of `series`, with the shape (rows, size, signals)."""
        states = np.empty((len(series), *state.shape))
        for start in range(0, len(series), _BLOCK_STEPS):
            block = series[start : start + _BLOCK_STEPS]
            padded = np.zeros((_BLOCK_STEPS, series.shape[1]))
            padded[: len(block)] = block
            states[start : start + len(block)] = self._block(state, padded)[: len(block)]
            state = states[start + len(block) - 1]
        return states


class Projection:
    """A chain's states at fixed times ahead, as a linear function of its present state and the signals."""

    def __init__(self, of_state: Floats, of_signals: Floats) -> None:
        self._of_state = of_state
        self._of_signals = np.ascontiguousarray(of_signals.reshape(-1, of_signals.shape[-1]).T)

    def __call__(self, state: Floats, series: Floats) -> Floats:
        """`series` is (..., steps, signals), and the answer is (..., times, size, signals)."""
        free = self._of_state @ state
        driven = series.swapaxes(-1, -2).reshape(-1, series.shape[-2]) @ self._of_signals
        return free + driven.reshape(*series.shape[:-2], -1, *free.shape[:2]).swapaxes(-3, -2).mT
