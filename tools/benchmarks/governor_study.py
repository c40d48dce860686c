"""Runs `benchmarks.governor` over many plants, tunes its rivals, and lays out the results."""

from collections.abc import Callable
from functools import cached_property, partial
from itertools import pairwise
from pathlib import Path

import numpy as np

from benchmarks import forecast, governor
from benchmarks.dmdc import Dmdc
from benchmarks.governor import FAST_PER_S, PROFILE_MW, DemandOutcome, ResultLog
from smr_edge.bundles.bundle import load_bundle
from smr_edge.config.loading import shipped
from smr_edge.controller.controller import Controller
from smr_edge.core.text import aligned
from smr_training.shipped.forecast import Variety

FIRST_SEED = 340_001
_RATE_STEP = 0.97  # the fixed ramp is slowed by this until it keeps the constraints on every plant
_DMDC_MARGINS_K = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6)
_LEAD_SHARES = {"no notice": 0.0, "with notice": 0.5}


class GovernorStudy:
    """Compares the governor with fixed ramps on many plants. Finished runs are kept in a log."""

    def __init__(self, log: Path, plants: int, hours: float, variety: Variety) -> None:
        self._log, self._hours, self._variety = ResultLog(log), hours, variety
        self._seeds = range(FIRST_SEED, FIRST_SEED + plants)
        self._digest = load_bundle(shipped("models", "forecast")).digest
        self._configs = {share: governor.lean_config(share) for share in _LEAD_SHARES.values()}

    @cached_property
    def _dmdc(self) -> Dmdc:
        return forecast.fitted_dmdc()[forecast.HORIZONS_S[-1]]

    def _outcome(self, policy: str, seed: int, run: Callable[[], DemandOutcome]) -> DemandOutcome:
        return DemandOutcome._make(
            self._log.result(f"{policy}, {self._variety} {seed}, {self._hours:g} h", run)
        )

    def _fixed(self, rate_per_s: float, lead_share: float, seed: int) -> DemandOutcome:
        run = partial(governor.fixed_ramp, seed, self._variety, self._hours, rate_per_s, lead_share)
        return self._outcome(f"fixed {rate_per_s:.5f}, lead {lead_share}", seed, run)

    def _governed(self, policy: str, build: Callable[[], Controller], seed: int) -> DemandOutcome:
        return self._outcome(
            policy, seed, lambda: governor.governed(build(), seed, self._variety, self._hours)
        )

    def _learned(self, lead_share: float, seed: int) -> DemandOutcome:
        build = partial(Controller, self._configs[lead_share], "autonomous")
        return self._governed(f"learned {self._digest}, lead {lead_share}", build, seed)

    def _linear(self, margin_k: float, seed: int) -> DemandOutcome:
        return self._governed(
            f"dmdc {margin_k}", lambda: governor.with_dmdc(self._configs[0.0], self._dmdc, margin_k), seed
        )

    def _fastest_fixed_per_s(self) -> float:
        """It is chosen on the test plants themselves, which favours it."""
        rate_per_s = FAST_PER_S
        for seed in self._seeds:
            while self._fixed(rate_per_s, 0.0, seed).outside_s and rate_per_s > FAST_PER_S / 20:
                rate_per_s *= _RATE_STEP
        return rate_per_s

    def _dmdc_margin_k(self) -> float:
        """The least that keeps the constraints on the tuning plants."""
        seeds = range(forecast.FIRST_TUNING_SEED, forecast.FIRST_TUNING_SEED + forecast.TUNING_PLANTS)
        keeping = (k for k in _DMDC_MARGINS_K if not any(self._linear(k, seed).outside_s for seed in seeds))
        return next(keeping, _DMDC_MARGINS_K[-1])

    def demand_table(self, rivals: bool) -> str:
        """A table of how closely each policy follows the demand. `rivals` adds DMDc and runs with notice."""
        rate_per_s = self._fastest_fixed_per_s()
        policies = {
            f"Fixed ramp at {60 * rate_per_s:.2f} %/min, no notice": partial(self._fixed, rate_per_s, 0.0),
            f"Fast ramp at {60 * FAST_PER_S:.1f} %/min, no notice": partial(self._fixed, FAST_PER_S, 0.0),
            "Governor, no notice": partial(self._learned, 0.0),
        }
        if rivals:
            margin_k, lead_share = self._dmdc_margin_k(), _LEAD_SHARES["with notice"]
            policies[f"DMDc governor with a margin of {margin_k:g} K, no notice"] = partial(
                self._linear, margin_k
            )
            policies["Fixed ramp, with notice"] = partial(self._fixed, rate_per_s, lead_share)
            policies["Governor, with notice"] = partial(self._learned, lead_share)
        results = {
            name: np.array([run(seed) for seed in self._seeds], float) for name, run in policies.items()
        }
        reference = next(iter(results.values()))[:, 0].sum()
        rows: list[tuple[object, ...]] = [
            ("", "off demand, %·h", "ratio", "outside, s", "plants outside", "alarmed")
        ]
        for name, outcomes in results.items():
            off, outside_s, alarmed = outcomes.sum(axis=0).tolist()
            rows.append(
                (name, off, off / reference, int(outside_s), np.count_nonzero(outcomes[:, 1]), int(alarmed))
            )
        steps = sum(len(governor.Demand.drawn(seed, self._hours).levels) for seed in self._seeds)
        size = f"{len(self._seeds)} {self._variety} plants for {self._hours:g} h each, {steps} steps"
        return f"{size}\n{aligned(rows)}"

    def profile_table(self, plants: int) -> str:
        """A table of the longest time and the largest settled error at each step of the load profile."""

        def run(seed: int) -> object:
            return governor.profile(Controller(self._configs[0.0], "autonomous"), seed)

        seeds = range(FIRST_SEED, FIRST_SEED + plants)
        results = [self._log.result(f"profile {self._digest}, {seed}", partial(run, seed)) for seed in seeds]
        taken_s, errors_pct = (
            np.max([each[key] for each in results], axis=0) for key in ("taken_s", "errors_pct")
        )
        rows: list[tuple[object, ...]] = [("Step", "longest, s", "largest settled error, % of rated")]
        for number, ((_, before), (_, after)) in enumerate(pairwise(PROFILE_MW), 1):
            rows.append((f"{before:g} to {after:g} MW", int(taken_s[number]), float(errors_pct[number])))
        outside_s = sum(each["outside_s"] for each in results)
        return f"{plants} plants, {outside_s:g} s outside a constraint\n{aligned(rows)}"
