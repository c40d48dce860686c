"""Scoring a classifier's answers against a table's labels. `smr predict` uses it, so it needs only numpy."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from smr_edge.bundles.bundle import Bundle
from smr_edge.core.text import aligned
from smr_edge.tables.cells import Column, Mask
from smr_edge.tables.headings import quoted
from smr_training.classifier.runs import MAX_CLASSES, UNLABELLED, encode_labels


def score_predictions(bundle: Bundle, answers: Mapping[str, Column], labels: Column) -> dict[str, Any]:
    """Scores over the rows that have a label, or none without such rows. A share of no rows is None.

    A label that is none of the model's classes counts as a fault that was named wrongly.
    """
    known = list(bundle.manifest.settings["classes"])
    classes, truth = encode_labels(labels, known)
    labelled = truth != UNLABELLED
    if not labelled.any():
        return {}
    truth, named = truth[labelled], encode_labels(answers["condition"], known)[1][labelled]
    healthy = [classes.index(name) for name in bundle.manifest.settings["healthy"]]
    is_healthy, called_healthy = np.isin(truth, healthy), np.isin(named, healthy)
    right = named == truth
    return {
        "rows": int(labelled.sum()),
        "accuracy": _share(right),
        "false_fault_share": _share(~called_healthy[is_healthy]),
        "missed_fault_share": _share(called_healthy[~is_healthy]),
        "unknown_share": _share(answers["unknown"][labelled] > 0),
        "classes": {
            name: {
                "rows": int((truth == index).sum()),
                "recall": _share(right[truth == index]),
                "precision": _share(right[named == index]),
            }
            for index, name in enumerate(classes[: 2 * MAX_CLASSES])
            if (truth == index).any() or (named == index).any()
        },
        "foreign_labels": list(classes[len(known) :]),
    }


def _share(flags: Mask) -> float | None:
    return float(flags.mean()) if len(flags) else None


def _percent(share: float | None) -> str:
    return "-" if share is None else f"{100 * share:.2f} %"


def score_lines(scores: Mapping[str, Any]) -> list[str]:
    """The scores as `smr predict` prints them."""
    overall = [
        ("Accuracy", _percent(scores["accuracy"])),
        ("Healthy rows called a fault", _percent(scores["false_fault_share"])),
        ("Fault rows called healthy", _percent(scores["missed_fault_share"])),
        ("Rows flagged unknown", _percent(scores["unknown_share"])),
    ]
    by_class = [
        (name, f"{each['rows']:,}", _percent(each["recall"]), _percent(each["precision"]))
        for name, each in scores["classes"].items()
    ]
    lines = [
        f"On {scores['rows']:,} labelled rows:",
        aligned(overall),
        aligned([("class", "rows", "recall", "precision"), *by_class]),
    ]
    if scores["foreign_labels"]:
        lines.append(f"Labels that are none of the model's classes: {quoted(scores['foreign_labels'])}")
    return lines
