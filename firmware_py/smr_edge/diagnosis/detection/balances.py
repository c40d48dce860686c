"""Balances: configured residuals, such as heat in less heat out, that stay near zero in a healthy plant.

Each has one or more tests. A test is an exponential average of the residual over one window, with a limit.
"""

from collections.abc import Sequence
from typing import Annotated

import numpy as np

from smr_edge.config.diagnosis import DiagnosisConfig
from smr_edge.core.frame import NAN, ZERO, Flags, Floats, constant
from smr_edge.core.state import Saved, Stateful
from smr_edge.diagnosis.detection.latches import Settling
from smr_edge.diagnosis.detection.offsets import OwnOffsets
from smr_edge.formulas import Filters, Formulas, in_run, per_variable

# A sample counts for this many limits at most, so a glitch raises nothing and an alarm clears in two windows.
CAP = 4.0
WILD = 1e6  # blame and calibration need true sizes, but a formula far outside its range gives any number
PARTS = ("residual", "scale", "when", "process")
_CAP = constant(CAP)
_SIGNS = {"positive": 1, "negative": -1, None: 0}


class Balances(Stateful):
    """Once the offsets are measured nothing adapts, so no fault is learned as normal, however slow."""

    filters: Annotated[Filters, Saved("filters")]
    _settling: Annotated[Settling, Saved("settling")]
    offsets: Annotated[OwnOffsets, Saved("offsets")]
    averages: Annotated[Floats, Saved("averages")]
    uncapped: Annotated[Floats, Saved("uncapped")]
    residuals: Annotated[Floats, Saved("residuals")]

    def __init__(
        self, channels: Sequence[str], config: DiagnosisConfig, period_s: float, batch: tuple[int, ...] = ()
    ) -> None:
        balances = config.balances
        self.names = list(balances)
        expressions = {
            f"balances.{name}.{part}": getattr(balances[name], part) for part in PARTS for name in balances
        }
        self.formulas = Formulas(expressions | {"upset": config.upset}, channels, config)
        self.filters = Filters(self.formulas, batch)
        shape = (len(balances), *batch)
        # Where each of `PARTS` is among the formulas, and then `upset`.
        self._parts = [slice(part * len(balances), (part + 1) * len(balances)) for part in range(len(PARTS))]
        self._parts.append(slice(-1, None))
        self._residual_inputs = self.formulas.uses[: len(balances)].astype(float)
        virtual_scales = [balance.virtual_scale or np.nan for balance in balances.values()]
        self._virtual_scales = per_variable(virtual_scales, batch)
        settle_s = per_variable([balance.settle_s for balance in balances.values()], batch)
        self._settling = Settling(settle_s, shape, period_s)
        self.offsets = OwnOffsets(per_variable([each.own_offset for each in balances.values()], batch), shape)
        self._period_s = period_s
        self.process_signs = [_SIGNS[balance.process_sign] for balance in balances.values()]

        tests = [(row, *test) for row, each in enumerate(balances.values()) for test in each.limits.items()]
        self.owners = np.array([row for row, _, _ in tests], np.intp)  # each test's balance
        self._starts = np.searchsorted(self.owners, range(len(balances)))  # each balance's first test
        self._windows_s = per_variable([window_s for _, window_s, _ in tests], batch)
        self.limits = per_variable([limit for _, _, limit in tests], batch)
        self._weights, self._weights_for_s = np.zeros_like(self._windows_s), 0.0
        self.averages = np.zeros((len(tests), *batch))  # in limits
        self.uncapped = np.zeros_like(self.averages)
        self.residuals = np.full(shape, np.nan)
        self.upset = np.zeros((1, *batch))
        self.scales, self.process = np.ones(shape), np.ones(shape)

    @np.errstate(all="ignore")
    def step(
        self, elapsed_s: float, values: Floats, completed: Floats | None = None, kept: Flags | None = None
    ) -> Floats:
        """Each balance's score, where 1 is its threshold.

        `values` holds NaN where a reading is not good. `completed` is the same with virtual values filled
        in, if there are any. They serve every condition and scale, so that one dead instrument does not
        switch off balances that only need it to know the plant's state.

        A balance that is not judged fades to zero, unless it is among those `kept` and has all its readings.
        """
        if completed is None:
            outputs = self.filters.evaluate(elapsed_s, values)
        else:
            outputs = self.filters.evaluate(elapsed_s, completed, measured=values)
        measured, self.scales, when, self.process, self.upset = map(outputs.__getitem__, self._parts)
        if completed is not None:
            is_virtual = np.isnan(values) & ~np.isnan(completed)
            on_virtual = self._residual_inputs @ is_virtual > 0  # the balances that read such a channel
            self.scales = np.where(on_virtual, self.scales * self._virtual_scales, self.scales)
        residuals = measured - self.offsets.values
        scaled = residuals / self.scales
        holds, known = abs(when) > ZERO, np.isfinite(scaled) & np.isfinite(when)
        waiting = ~self._settling.ready(elapsed_s, holds, known)
        if not self.offsets.are_measured:
            waiting |= self.offsets.measure(measured, known & holds)
        residuals[waiting], scaled[waiting] = NAN, ZERO
        self.residuals = residuals
        frozen = None if kept is None else kept & waiting & (self._residual_inputs @ np.isnan(values) == 0)
        self._average(scaled[self.owners] / self.limits, elapsed_s, frozen)
        return np.maximum.reduceat(abs(self.averages), self._starts)

    def _average(self, samples: Floats, elapsed_s: float, frozen: Flags | None) -> None:
        """Take each test's sample, in limits, into its averages, except for the `frozen` balances."""
        if elapsed_s != self._weights_for_s:
            # After a gap, one sample is still the evidence of one period.
            self._weights = -np.expm1(-min(elapsed_s, 2 * self._period_s) / self._windows_s)
            self._weights_for_s = elapsed_s
        capped = samples
        if np.count_nonzero(abs(samples) > _CAP):
            capped, samples = samples.clip(-CAP, CAP), samples.clip(-WILD, WILD)
        weights = self._weights if frozen is None else self._weights * ~frozen[self.owners]
        self.averages += weights * (capped - self.averages)
        self.uncapped += weights * (samples - self.uncapped)

    def evidence(self, balance: int, run: tuple[int, ...]) -> tuple[Floats, Floats]:
        """What every balance shows over the window in which `balance` is furthest past its limit.

        Returns each balance's uncapped average as a multiple of its limit, and that limit. A balance that has
        no such window gives those of its nearest one.
        """
        windows_s, limits = self._windows_s.ravel(), self.limits.ravel()
        worst_test = np.argmax(abs(in_run(self.averages, run)) * (self.owners == balance))
        mismatch = abs(np.log(windows_s / windows_s[worst_test]))
        # Sorted by balance and then by mismatch, each balance's first test has the nearest window.
        tests = np.lexsort((mismatch, self.owners))[self._starts]
        return in_run(self.uncapped, run)[tests], limits[tests] * in_run(self.scales, run)
