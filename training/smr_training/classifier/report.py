"""The classifier's HTML report."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from sklearn.metrics import precision_recall_fscore_support

from smr_edge.bundles.bundle import Bundle
from smr_training.classifier.evaluation import Evaluation, Trial
from smr_training.classifier.runs import LabelledRuns, Split
from smr_training.report import Grid, Plot, Section, new_figure, write_report

_MOST_PLOTTED_CHANNELS = 40
_PAPER = (
    "The paper's recipe standardises single rows, shuffles them, balances the classes with SMOTE and fits a "
    "50-50-50 tanh network to squared error. It uses Adam here, since scikit-learn has no scaled conjugate "
    "gradients. It has no gate, and its confidence is its largest output."
)


def percent(share: float) -> str:
    return "" if np.isnan(share) else f"{100 * share:.2f} %"


def comparison(evaluations: Mapping[str, Evaluation]) -> Grid:
    """The headline figures, with a column for each recipe."""
    each = list(evaluations.values())
    rows = [
        [f"Accuracy: {name[0].lower()}{name[1:]}", *(percent(item.trials[name].accuracy) for item in each)]
        for name in each[0].trials
    ]
    rows += [
        ["Accuracy: worst channel stuck", *(_worst(item.stuck) for item in each)],
        ["Accuracy: worst channel missing", *(_worst(item.missing) for item in each)],
        ["Healthy rows called a fault", *(percent(item.clean.false_fault_share) for item in each)],
        ["Rows flagged unknown", *(percent(item.clean.unknown_share) for item in each)],
        ["Calibration error", *(percent(item.clean.calibration_error) for item in each)],
    ]
    return Grid(["On test runs", *(f"{name} recipe" for name in evaluations)], rows)


def _worst(accuracies: Mapping[str, float]) -> str:
    name = min(accuracies, key=accuracies.__getitem__)
    return f"{percent(accuracies[name])} ({name})"


def split_note(split: Split) -> str:
    """A sentence on how rows were divided, with a warning if runs had to be cut."""
    if not split.by_time:
        return "Each run is wholly in training, validation or test."
    return (
        f"Too few runs show {', '.join(split.by_time)}. Their early rows train and their late rows test, "
        "so their scores are optimistic."
    )


def write_classifier_report(
    path: Path,
    data: LabelledRuns,
    split: Split,
    bundles: Mapping[str, Bundle],
    evaluations: Mapping[str, Evaluation],
    cautions: Sequence[str],
    notes: Sequence[str],
) -> None:
    """Write the report on every recipe's evaluation. The first is that of the saved model."""
    recipe, saved = next(iter(evaluations.items()))
    summary: list[str | Grid] = [f"The saved model follows the {recipe} recipe.", comparison(evaluations)]
    summary += [f"Caution: {caution}" for caution in cautions]
    if "paper" in bundles:
        shuffled = percent(bundles["paper"].manifest.model_dump()["scores"]["shuffled_row_accuracy"])
        summary.append(
            f"{_PAPER} By the paper's measure, shuffled rows of the training runs, it scores {shuffled}."
        )
    sections = [
        Section("Summary", summary),
        Section("Data", [*_data_blocks(data, split), *notes]),
        Section("Confusion", [_confusion(saved.clean)]),
        Section(
            "Classes and delay",
            ["A delay runs from a change of label until it is named.", per_class(saved.clean)],
        ),
        Section("Calibration", [_reliability(saved)]),
        Section("Robustness", [_trials(saved), _failed_channels(saved)]),
    ]
    write_report(path, f"Condition classifier: {Path(data.source).name}", sections)


def _data_blocks(data: LabelledRuns, split: Split) -> list[str | Grid]:
    parts = {"Training": split.training, "Validation": split.validation, "Test": split.test}
    rows = [
        [name, sum(bool(part[run].any()) for run in data.runs), int(part.sum())]
        for name, part in parts.items()
    ]
    return [
        f"Inputs, every {data.period_s:g} s: {', '.join(item.name for item in data.inputs)}.",
        f"Taken as healthy: {', '.join(data.healthy)}. Every other class is a fault.",
        split_note(split),
        Grid(["Part", "Runs", "Labelled rows"], rows),
    ]


def _confusion(trial: Trial) -> Plot:
    counts, classes = trial.confusion(), trial.data.classes
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    figure = new_figure(min(9.5, 3.5 + 0.5 * len(classes)), min(9, 2.5 + 0.45 * len(classes)))
    axes = figure.subplots()
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1, aspect="auto")
    axes.grid(False)
    axes.set_xticks(range(len(classes)), classes, rotation=45, ha="right")
    axes.set_yticks(range(len(classes)), classes)
    axes.set(xlabel="Named", ylabel="Label")
    for row, column in np.argwhere(counts):
        colour = "white" if shares[row, column] > 0.5 else "black"
        axes.text(column, row, str(counts[row, column]), ha="center", va="center", color=colour, size=8)
    return Plot.of(figure, "Test rows as recorded. The shade is the share of the label's rows.")


def per_class(trial: Trial) -> Grid:
    """Each class's precision, recall and delays."""
    labels, named = trial.data.labels[trial.scored], trial.answers.classes[trial.scored]
    scores = precision_recall_fscore_support(
        labels, named, labels=range(len(trial.data.classes)), zero_division=np.nan
    )
    rows = []
    for label, (name, *shares, count) in enumerate(zip(trial.data.classes, *scores, strict=True)):
        delays_s = trial.delays_s(label)
        named_s = delays_s[np.isfinite(delays_s)]
        spread_s = [float(np.median(named_s)), float(named_s.max())] if len(named_s) else [np.nan, np.nan]
        rows.append(
            [name, int(count), *map(percent, shares), len(delays_s), *spread_s, len(delays_s) - len(named_s)]
        )
    header = [
        "Class",
        "Rows",
        "Precision",
        "Recall",
        "F1",
        "Onsets",
        "Median delay, s",
        "Longest, s",
        "Never named",
    ]
    return Grid(header, rows)


def _reliability(evaluation: Evaluation) -> Plot:
    figure = new_figure(6.5, 4.5)
    axes = figure.subplots()
    axes.plot([0, 1], [0, 1], color="grey", linewidth=1)
    for name, trial in evaluation.trials.items():
        stated, observed, counts = trial.reliability()
        axes.scatter(stated, observed, s=8 + 2 * np.sqrt(counts).clip(max=100), alpha=0.6, label=name)
    axes.set(xlabel="Confidence", ylabel="Share of rows named rightly")
    figure.legend(loc="outside upper center", ncols=2, markerscale=0.7, frameon=False)
    return Plot.of(figure, "Above the line, the confidence is too low. Larger dots hold more rows.")


def _trials(evaluation: Evaluation) -> Grid:
    rows = []
    for name, trial in evaluation.trials.items():
        shares = (trial.accuracy, trial.false_fault_share, trial.unknown_share, trial.calibration_error)
        rows.append([name, *map(percent, shares)])
    return Grid(
        ["Test runs", "Accuracy", "Healthy rows called a fault", "Flagged unknown", "Calibration error"], rows
    )


def _failed_channels(evaluation: Evaluation) -> Plot:
    worst = {name: min(stuck, evaluation.missing[name]) for name, stuck in evaluation.stuck.items()}
    names = sorted(worst, key=worst.__getitem__)[:_MOST_PLOTTED_CHANNELS]
    figure = new_figure(9, 4)
    axes = figure.subplots()
    for label, marker, accuracies in (("Stuck", "o", evaluation.stuck), ("Missing", "x", evaluation.missing)):
        axes.plot([100 * accuracies[name] for name in names], marker, label=label)
    axes.set_xticks(range(len(names)), [name[:32] for name in names], rotation=90)
    axes.set_ylabel("Accuracy, %")
    axes.legend()
    return Plot.of(figure, "One channel keeps the run's first value, or is missing throughout. Worst first.")
