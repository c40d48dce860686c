"""Scores an anomaly model's predictions against labels. It needs NumPy only, as `smr predict` does."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from smr_edge.core.errors import InputError
from smr_training.anomaly.preparation import stretches

Flags = NDArray[np.bool_]

HEALTHY_LABELS = ("0", "normal", "healthy", "ok", "false")
MOST_LABELS_LISTED = 30


def score_predictions(
    predictions: Mapping[str, NDArray[Any]],
    labels: NDArray[Any],
    runs: Mapping[str, NDArray[np.intp]],
    healthy: Sequence[str] = (),
) -> dict[str, Any]:
    """Compare `alarm` with the labels, row by row. Every label that is not `healthy` is a fault.

    Rows with an empty label are left out. An `outside` row is never in alarm, so it counts as missed in
    `detected_share` and `f1`; the `..._judged` shares leave such rows out. A share of no rows is NaN.
    """
    names, codes = np.unique(np.array(labels.tolist(), str), return_inverse=True)
    labelled = (names != "")[codes]
    is_fault = ~_are_healthy(names.tolist(), healthy) & (names != "")
    fault = is_fault[codes]
    normal = labelled & ~fault
    alarm, outside = predictions["alarm"] > 0, predictions["outside"] > 0
    hits, wrong = int((alarm & fault).sum()), int((alarm != fault)[labelled].sum())
    delays = _delays_rows(alarm, fault, runs)
    found = [delay for delay in delays if delay is not None]
    return {
        "healthy_rows": int(normal.sum()),
        "fault_rows": int(fault.sum()),
        "false_alarm_share": _share(alarm, normal),
        "detected_share": _share(alarm, fault),
        "f1": hits / (hits + wrong / 2) if fault.any() else np.nan,
        "healthy_outside_share": _share(outside, normal),
        "fault_outside_share": _share(outside, fault),
        "false_alarm_share_judged": _share(alarm, normal & ~outside),
        "detected_share_judged": _share(alarm, fault & ~outside),
        "faults": len(delays),
        "faults_found": len(found),
        "median_delay_rows": float(np.median(found)) if found else np.nan,
        "detected_share_by_label": {
            str(names[code]): _share(alarm, codes == code) for code in np.flatnonzero(is_fault)
        },
    }


def _are_healthy(names: list[str], healthy: Sequence[str]) -> Flags:
    """For each distinct label, whether it is a healthy one, in any letter case and as 1 or 1.0."""

    def spelling(label: str) -> str:
        return label.strip().casefold().removesuffix(".0")

    present = [spelling(name) for name in names]
    wanted = {spelling(label) for label in healthy or HEALTHY_LABELS}
    if healthy and wanted.isdisjoint(present):
        raise InputError(
            f"no row has the healthy label {healthy[0]!r}; the labels are {', '.join(names[:12])}"
        )
    return np.array([name in wanted for name in present])


def _share(flags: Flags, rows: Flags) -> float:
    return float(flags[rows].mean()) if rows.any() else np.nan


def _delays_rows(alarm: Flags, fault: Flags, runs: Mapping[str, NDArray[np.intp]]) -> list[int | None]:
    """For each unbroken stretch of fault rows, the rows until its first alarm, or None if it has none."""
    delays = []
    for rows in runs.values():
        for start, stop in stretches(fault[rows]):
            during = alarm[rows[start:stop]]
            delays.append(int(during.argmax()) if during.any() else None)
    return delays


def score_lines(scores: Mapping[str, Any]) -> list[str]:
    """The result of `score_predictions` as sentences."""
    if scores["healthy_rows"]:
        lines = [
            f"False alarms on {scores['false_alarm_share']:.2%} of {scores['healthy_rows']:,} healthy rows."
        ]
        lines += _outside_lines(
            "healthy", scores["healthy_outside_share"], scores["false_alarm_share_judged"]
        )
    else:
        lines = ["No row is labelled healthy, so every label counts as a fault."]
    if not scores["fault_rows"]:
        return lines
    detected = f"Detected {scores['detected_share']:.2%} of {scores['fault_rows']:,} fault rows"
    lines.append(f"{detected}; F1 {scores['f1']:.3f}.")
    lines += _outside_lines("fault", scores["fault_outside_share"], scores["detected_share_judged"])
    delay = f", after a median of {scores['median_delay_rows']:g} rows" if scores["faults_found"] else ""
    lines.append(f"Found {scores['faults_found']:,} of {scores['faults']:,} faults{delay}.")
    by_label = scores["detected_share_by_label"]
    if 1 < len(by_label) <= MOST_LABELS_LISTED:
        lines += [f"  {label}: {share:.2%} detected" for label, share in by_label.items()]
    return lines


def _outside_lines(kind: str, outside_share: float, alarm_share_judged: float) -> list[str]:
    if not outside_share:
        return []
    others = f"; {alarm_share_judged:.2%} of the others are in alarm" if outside_share < 1 else ""
    return [f"  {outside_share:.2%} of the {kind} rows are outside the known operating points{others}."]
