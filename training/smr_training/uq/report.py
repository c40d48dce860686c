"""The sections of a study's HTML report."""

import math

import numpy as np
from scipy import stats

from smr_training.report import Grid, Plot, Section, new_figure
from smr_training.uq.analysis import StudyResult
from smr_training.uq.bounds import highest_order, level, samples_needed, wilks_bound
from smr_training.uq.presentation import sensitivity_grid, sensitivity_notes, span, summary, why_no_bound
from smr_training.uq.study import Side

_SIDES: dict[Side, str] = {"upper": "one-sided, upper", "lower": "one-sided, lower", "both": "two-sided"}
_MOST_POINTS = 2000  # in a scatter plot
_MOST_FAILURES = 30  # that are listed


def _number(value: float | None) -> str:
    return "" if value is None or math.isnan(value) else f"{value:.5g}"


def _result_section(result: StudyResult) -> Section:
    scope = (
        f"Sampled through {result.model.description}, with seed {result.study.seed}. A Wilks bound covers "
        "the sampled inputs and nothing else. The model's error against experiments is a separate allowance."
    )
    blocks: list[str | Grid | Plot] = [
        Grid(("Quantity", "Result"), summary(result)),
        *([] if result.has_bound else [f"There is {why_no_bound(result)}."]),
        scope,
        *result.study.notes,
    ]
    return Section("Result", blocks, failed=result.breaks_limit or not result.has_bound)


def _inputs_section(result: StudyResult) -> Section:
    rows: list[tuple[object, ...]] = [
        (
            name,
            str(stated),
            _number(drawn.mean()),
            f"{drawn.std(ddof=1):.3g}",
            span(drawn.min(), drawn.max()),
        )
        for (name, stated), drawn in zip(result.study.inputs.items(), result.inputs.T, strict=True)
    ]
    rows += [(name, f"fixed at {value}", "", "", "") for name, value in result.study.fixed.items()]
    blocks = [Grid(("Input", "Stated", "Mean drawn", "σ drawn", "Range drawn"), rows)]
    if result.study.correlations:
        drawn_by_name = result.columns()
        pairs = [
            (
                " and ".join(stated.between),
                f"{stated.spearman:+.2f}",
                f"{stats.spearmanr(*(drawn_by_name[name] for name in stated.between)).statistic:+.2f}",
            )
            for stated in result.study.correlations
        ]
        blocks.append(Grid(("Correlated inputs", "Spearman, stated", "Spearman, drawn"), pairs))
    return Section("Inputs", blocks)


def _failures_section(result: StudyResult) -> Section:
    failed = np.flatnonzero(result.outputs.failed)
    rows = [(*result.inputs[index], result.outputs.causes[index]) for index in failed[:_MOST_FAILURES]]
    meaning = (
        f"{len(failed):,} samples have no result. Leaving them out would bias the bound, so each counts as "
        "beyond it. The mean, the plots and the rank correlations are those of the other samples."
    )
    if len(failed) > len(rows):
        meaning += f" The first {len(rows)} are listed."
    return Section("Failed samples", [meaning, Grid((*result.study.inputs, "Cause"), rows)])


def _envelope_section(result: StudyResult) -> Section:
    axis, curves = result.model.axis, result.outputs.curves[~result.outputs.failed]
    figure = new_figure()
    axes = figure.subplots()
    least, low, median, high, most = np.percentile(curves, [0, 2.5, 50, 97.5, 100], axis=0)
    axes.fill_between(axis, least, most, color="C0", alpha=0.2, linewidth=0, label="every sample")
    axes.fill_between(axis, low, high, color="C0", alpha=0.35, linewidth=0, label="central 95 %")
    axes.plot(axis, median, color="C0", label="median")
    if result.study.measured is not None:
        axes.axhline(result.study.measured, color="black", linestyle=":", label="measured peak")
    axes.set(
        xlabel=result.model.axis_name,
        ylabel=result.model.output.removeprefix("peak of ").removeprefix("peak_"),
    )
    axes.legend()
    return Section("Envelope", [Plot.of(figure, "The spread that the inputs cause, without any allowance.")])


def _distribution_section(result: StudyResult) -> Section:
    figure, values = new_figure(), result.values
    axes = figure.subplots()
    half = max(np.ptp(values) / 2, 1e-4 * np.abs(values).max(), 1e-300)
    centre = (values.min() + values.max()) / 2
    bins = min(60, math.isqrt(len(values)) + 5)
    axes.hist(values, bins, range=(centre - 1.001 * half, centre + 1.001 * half), edgecolor="C0")
    inputs_only = (result.bound.lower, result.bound.upper)
    marks = [
        (f"{level(result.study.wilks)} bound, inputs only", inputs_only, "C1", "--"),
        ("with every allowance", result.total if result.total != inputs_only else (), "C3", "-"),
        ("measured", (result.study.measured,), "black", ":"),
        ("limit", (result.study.limit,), "C4", "-."),
    ]
    for label, places, colour, style in marks:
        for index, place in enumerate(
            place for place in places if place is not None and math.isfinite(place)
        ):
            axes.axvline(place, color=colour, linestyle=style, label=None if index else label)
    axes.set(xlabel=result.model.output, ylabel="samples")
    if axes.get_legend_handles_labels()[0]:
        figure.legend(loc="outside upper center", ncols=4)
    return Section("Distribution", [Plot.of(figure, f"The distribution of {result.model.output}.")])


def _wilks_section(result: StudyResult) -> Section:
    study, rows = result.study, []
    for side, name in _SIDES.items():
        wilks = study.wilks.model_copy(update={"side": side})
        highest = highest_order(study.samples, wilks)
        if not highest:
            rows.append((name, 1, samples_needed(1, wilks), "too few samples", ""))
        for order in sorted(order for order in {1, 2, result.bound.order, highest} if 0 < order <= highest):
            bound = wilks_bound(result.outputs.value, wilks.model_copy(update={"order": order}))
            reached = f"{min(100 * bound.confidence, 99.99):.2f} %"
            rows.append((name, order, samples_needed(order, wilks), span(bound.lower, bound.upper), reached))
    header = (
        "Side",
        "Order",
        "Samples needed",
        f"{level(study.wilks)} bound, inputs only",
        "Confidence reached",
    )
    meaning = "Order k takes the k-th most extreme sample. A higher order is tighter, and needs more samples."
    return Section("Wilks bounds", [meaning, Grid(header, rows)])


def _sensitivity_section(result: StudyResult) -> Section:
    if all(math.isnan(one.spearman) for one in result.sensitivities.values()):
        return Section(
            "Sensitivity", ["The result is the same for every sample, so no input has any effect on it."]
        )
    columns = min(len(result.study.inputs), 4)
    rows = math.ceil(len(result.study.inputs) / columns)
    figure = new_figure(height_in=2.6 * rows)
    for place, (name, drawn) in enumerate(zip(result.study.inputs, result.inputs.T, strict=True)):
        axes = figure.add_subplot(rows, columns, place + 1)
        axes.plot(drawn[:_MOST_POINTS], result.outputs.value[:_MOST_POINTS], ".", markersize=3)
        axes.set(xlabel=name, ylabel="" if place % columns else result.model.output)
        axes.locator_params(nbins=4)
    meaning = "A trend is shown when Spearman's rank correlation differs from zero at the 5 % level."
    if result.sobol.indices:
        meaning += (
            " Sobol indices are shares of the variance, alone and with interactions. Their margins are 95 % "
            f"bootstrap intervals, from {result.sobol.runs:,} runs."
        )
    plot = Plot.of(figure, "The result against each input.")
    return Section("Sensitivity", [meaning, sensitivity_grid(result), *sensitivity_notes(result), plot])


def _published_section(result: StudyResult) -> Section:
    study, values, bound = result.study, result.values, result.bound
    ours = (len(values), _number(values.mean()), f"{values.std(ddof=1):.3g}", span(bound.lower, bound.upper))
    figures = [("This study", *ours)] + [
        (one.name, one.samples or "", _number(one.mean), _number(one.sigma), _number(one.bound))
        for one in study.published
    ]
    blocks = [Grid(("Model", "Samples", "Mean", "σ", "Bound, inputs only"), figures)]
    others = [one for one in study.published if one.trends]
    if others:
        trends = [
            (name, found.trend, *(one.trends.get(name, "") for one in others))
            for name, found in result.sensitivities.items()
        ]
        blocks.append(Grid(("Trend with", "This study", *(one.name for one in others)), trends))
    return Section("Published results", blocks)


def sections(result: StudyResult) -> list[Section]:
    """The report's sections, without those that the study has nothing for."""
    return [
        _result_section(result),
        _inputs_section(result),
        *([_failures_section(result)] if result.outputs.failed.any() else []),
        *([_envelope_section(result)] if len(result.model.axis) else []),
        _distribution_section(result),
        _wilks_section(result),
        _sensitivity_section(result),
        *([_published_section(result)] if result.study.published else []),
    ]
