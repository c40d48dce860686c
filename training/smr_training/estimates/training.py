"""From healthy runs, and any runs with faults of the process, to a bundle of learned estimates."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from pydantic import Field, JsonValue, PositiveFloat

from smr_edge.bundles.bundle import Bundle, Input, Manifest, digest_of
from smr_edge.config.schema import Schema
from smr_edge.core.errors import InputError
from smr_edge.core.frame import Floats
from smr_edge.diagnosis.estimation.judge import VOUCHED_SHARE, Settings
from smr_edge.diagnosis.estimation.smoothing import FEATURES
from smr_training.anomaly.preparation import Prepared
from smr_training.estimates.limits import Calibration, calibrate
from smr_training.estimates.mixture import Arrays, Regions
from smr_training.estimates.rows import Rows, rows_of
from smr_training.estimates.vouching import (
    blame_rules_from_faults,
    has_second_witness,
    look_alikes,
    unchecked_wait_s,
    vouchers,
)

MOST_CHANNELS = 150
_REGION_COUNTS = (2, 4, 8, 16, 32)
_ROWS_PER_REGION_AND_FEATURE = 10
_MOST_MATRIX_ENTRIES = 1_000_000  # of all regions together, which bounds the size of a bundle
_WORTHWHILE = 0.9  # more regions must bring the tolerances under this share


class Options(Schema):
    """The options of `smr train estimates`."""

    period_s: PositiveFloat | None = None
    regions: int | None = Field(None, ge=1, le=64)
    ageing_limits: float = Field(3.0, ge=0, le=100)
    ageing_days: PositiveFloat = 7.0
    seed: int = Field(0, ge=0, lt=2**32)


class _Candidate(NamedTuple):
    arrays: Arrays
    calibration: Calibration


def _fit(rows: Rows, count: int, seed: int) -> _Candidate:
    regions = Regions(rows, count, seed)
    arrays = regions.fit()
    return _Candidate(arrays, calibrate(rows, regions, len(arrays["weights"])))


def _coarseness(candidate: _Candidate) -> float:
    """The geometric mean of the tolerances, and worse the less of the time they apply."""
    calibration = candidate.calibration
    return float(np.exp(np.log(calibration.tolerances).mean()) / max(calibration.learned_share, 0.01) ** 2)


def _best_fit(rows: Rows, options: Options) -> _Candidate:
    """Add regions for as long as that lets clearly smaller errors be found on held-out rows."""
    if options.regions:
        return _fit(rows, options.regions, options.seed)
    size = FEATURES * rows.features.shape[1]
    most = min(rows.settled.sum() / (_ROWS_PER_REGION_AND_FEATURE * size), _MOST_MATRIX_ENTRIES / size**2)
    best = _fit(rows, 1, options.seed)
    for count in (count for count in _REGION_COUNTS if count <= most):
        candidate = _fit(rows, count, options.seed)
        if _coarseness(candidate) < _WORTHWHILE * _coarseness(best):
            best = candidate
        elif count > 2 * len(best.arrays["weights"]):
            break
    return best


def varying_part(healthy: Prepared) -> tuple[Prepared, list[str]]:
    """The rows without the channels that never change within a stretch, and the names of those."""
    varies = np.any([np.ptp(stretch[len(stretch) // 2 :], axis=0) > 0 for stretch in healthy.values], axis=0)
    names = np.array(healthy.names)
    if not 2 <= varies.sum() <= MOST_CHANNELS:
        raise InputError(
            f"the estimates need 2 to {MOST_CHANNELS} channels that vary, and there are {varies.sum()}; "
            "choose them with --inputs or --ignore"
        )
    values = [stretch[:, varies] for stretch in healthy.values]
    return replace(healthy, names=names[varies].tolist(), values=values), names[~varies].tolist()


def train_estimates(
    healthy: Prepared, options: Options, fault_runs: Sequence[tuple[Floats, Floats]] = ()
) -> Bundle:
    """Each fault run is its times and its readings, with the columns of `healthy`."""
    given_names = healthy.names
    healthy, constant = varying_part(healthy)
    rows, period_s = rows_of(healthy), healthy.period_s or 1.0
    arrays, calibration = _best_fit(rows, options)
    values = rows.features.sum(axis=2)
    arrays |= {
        "limits": calibration.limits,
        "well_known": calibration.well_known,
        "reaches": calibration.reaches,
        "tolerances": calibration.tolerances,
        "vouched": calibration.errors < VOUCHED_SHARE * arrays["scales"][:, 0],
        "lowest": values.min(axis=0),
        "highest": values.max(axis=0),
        "blame_after_s": np.full(len(healthy.names), unchecked_wait_s(period_s)),
    }
    settings = Settings(
        calm_activity=calibration.calm_activity,
        ageing_limits=options.ageing_limits,
        ageing_days=options.ageing_days,
        checked_against_faults=bool(fault_runs),
    )
    manifest = Manifest(
        kind="estimates",
        inputs=tuple(Input(name=name) for name in healthy.names),
        sample_period_s=period_s,
        data_digest=digest_of(*healthy.values),
        seed=options.seed,
        settings=settings.model_dump(),
    )
    if fault_runs:
        columns = [given_names.index(name) for name in healthy.names]
        runs = ((times_s, readings[:, columns]) for times_s, readings in fault_runs)
        arrays |= blame_rules_from_faults(Bundle(manifest, arrays), runs)
    arrays["blame_after_s"][~has_second_witness(arrays)] = np.inf
    scores: dict[str, JsonValue] = {
        "healthy_hours": healthy.rows * period_s / 3600,
        "fault_runs": len(fault_runs),
        "regions": len(arrays["weights"]),
        "finely_judged_share": calibration.fine_share,
        "constant": list(constant),
        "unvouched": [name for name, each in zip(healthy.names, arrays["vouched"], strict=True) if not each],
        "channels": _channel_scores(healthy.names, arrays, calibration),
    }
    return Bundle(manifest.model_copy(update={"scores": scores}), arrays)


def _channel_scores(names: Sequence[str], arrays: Arrays, calibration: Calibration) -> dict[str, JsonValue]:
    leaned_on, alike = vouchers(arrays), look_alikes(arrays)
    scores: dict[str, JsonValue] = {}
    for index, name in enumerate(names):
        is_vouched, wait_s = arrays["vouched"][index], float(arrays["blame_after_s"][index])
        scores[name] = {
            "error": float(calibration.errors[index]),
            "tolerance": float(calibration.tolerances[index]),
            "vouched_by": [names[other] for other in leaned_on[index] if is_vouched],
            "looks_like": [names[other] for other in alike[index]],
            "blame_after_s": wait_s if is_vouched and np.isfinite(wait_s) else None,
        }
    return scores
