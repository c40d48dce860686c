"""A study's result in words, tables and plots."""

import math

import numpy as np

from smr_training.report import Grid, Plot, Section, new_figure
from smr_training.uq.analysis import Result
from smr_training.uq.bounds import highest_order, level, samples_needed, wilks_bound
from smr_training.uq.study import Side

_SIDES: dict[Side, str] = {"upper": "one-sided, upper", "lower": "one-sided, lower", "both": "two-sided"}
_MOST_POINTS = 2000  # in a scatter plot


def _number(value: float | None) -> str:
    return "" if value is None or math.isnan(value) else f"{value:.5g}"


def _span(lower: float, upper: float) -> str:
    if math.isinf(lower):
        return f"at most {upper:.5g}"
    return f"at least {lower:.5g}" if math.isinf(upper) else f"{lower:.5g} to {upper:.5g}"


def _against(lower: float, upper: float, measured: float) -> str:
    distance = min(abs(measured - lower), abs(measured - upper))
    return f"{'inside' if lower <= measured <= upper else 'OUTSIDE'} by {distance:.3g}"


def summary(result: Result) -> list[tuple[str, str]]:
    """The bound, built up step by step."""
    study, bound, values, allowance = result.study, result.bound, result.outputs.value, result.allowance
    lines = [
        (result.model.output, f"mean {values.mean():.5g}, σ {values.std(ddof=1):.3g}, {len(values)} samples"),
        (
            f"{level(study.wilks)} bound, inputs only",
            f"{_span(bound.lower, bound.upper)} (order {bound.order})",
        ),
    ]
    if result.with_surrogate_error != (bound.lower, bound.upper):
        lines.append(("With the surrogate's 95 % interval", _span(*result.with_surrogate_error)))
    if allowance is None:
        lines.append(
            ("Model-error allowance", "none stated: the bound says nothing of the model's own error")
        )
    else:
        basis = f"{allowance.experiments} experiments: {allowance.source}"
        lines.append(("Model-error allowance", f"{allowance.amount:.3g}, from {basis}"))
        caveat = " (approximate: it rests on few experiments)" if allowance.approximate else ""
        lines.append(("Bound with model error", _span(*result.total) + caveat))
    if study.measured is not None:
        verdict = f"{_against(bound.lower, bound.upper, study.measured)} for inputs only"
        if result.total != (bound.lower, bound.upper):
            verdict += f", {_against(*result.total, study.measured)} with every allowance"
        lines.append(("Measured", f"{study.measured:g}: {verdict}"))
    if study.limit is not None:
        distance = min(abs(study.limit - end) for end in result.total)
        lines.append(
            ("Limit", f"{study.limit:g}: {'BROKEN' if result.breaks_limit else 'met'} by {distance:.3g}")
        )
    return lines


def _result_section(result: Result) -> Section:
    scope = (
        f"Sampled through {result.model.description}, with seed {result.study.seed}. A Wilks bound covers "
        "the sampled inputs and nothing else. The model's error against experiments is a separate allowance."
    )
    blocks: list[str | Grid | Plot] = [
        Grid(("Quantity", "Result"), summary(result)),
        scope,
        *result.study.notes,
    ]
    return Section("Result", blocks, failed=result.breaks_limit)


def _inputs_section(result: Result) -> Section:
    rows: list[tuple[object, ...]] = [
        (
            name,
            str(stated),
            _number(drawn.mean()),
            f"{drawn.std(ddof=1):.3g}",
            _span(drawn.min(), drawn.max()),
        )
        for (name, stated), drawn in zip(result.study.inputs.items(), result.inputs.T, strict=True)
    ]
    rows += [(name, f"fixed at {value:g}", "", "", "") for name, value in result.study.fixed.items()]
    return Section("Inputs", [Grid(("Input", "Stated", "Mean drawn", "σ drawn", "Range drawn"), rows)])


def _envelope_section(result: Result) -> Section:
    axis, curves = result.model.axis, result.outputs.curves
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


def _distribution_section(result: Result) -> Section:
    figure, values = new_figure(), result.outputs.value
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
    figure.legend(loc="outside upper center", ncols=4)
    return Section("Distribution", [Plot.of(figure, f"The distribution of {result.model.output}.")])


def _wilks_section(result: Result) -> Section:
    study, rows = result.study, []
    for side, name in _SIDES.items():
        wilks = study.wilks.model_copy(update={"side": side})
        highest = highest_order(study.samples, wilks)
        if not highest:
            rows.append((name, 1, samples_needed(1, wilks), "too few samples", ""))
        for order in sorted(order for order in {1, 2, result.bound.order, highest} if 0 < order <= highest):
            bound = wilks_bound(result.outputs.value, wilks.model_copy(update={"order": order}))
            reached = f"{min(100 * bound.confidence, 99.99):.2f} %"
            rows.append((name, order, samples_needed(order, wilks), _span(bound.lower, bound.upper), reached))
    header = (
        "Side",
        "Order",
        "Samples needed",
        f"{level(study.wilks)} bound, inputs only",
        "Confidence reached",
    )
    meaning = "Order k takes the k-th most extreme sample. A higher order is tighter, and needs more samples."
    return Section("Wilks bounds", [meaning, Grid(header, rows)])


def sensitivity_grid(result: Result) -> Grid:
    def index(value: float, margin: float) -> str:
        return "" if math.isnan(value) else f"{value:z.2f} ± {margin:.2f}"

    rows = [
        (
            name,
            "" if math.isnan(one.spearman) else f"{one.spearman:+z.2f}",
            one.trend,
            index(one.first, one.first_margin),
            index(one.total, one.total_margin),
        )
        for name, one in result.sensitivities.items()
    ]
    return Grid(("Input", "Spearman", "Trend", "Sobol, first order", "Sobol, total"), rows)


def _sensitivity_section(result: Result) -> Section:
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
    if result.study.sobol_samples:
        meaning += (
            " Sobol indices are shares of the variance, alone and with interactions. Their margins are 95 % "
            f"bootstrap intervals, from {result.study.sobol_samples * (len(result.study.inputs) + 2):,} runs."
        )
    return Section(
        "Sensitivity", [meaning, sensitivity_grid(result), Plot.of(figure, "The result against each input.")]
    )


def _published_section(result: Result) -> Section:
    study, values, bound = result.study, result.outputs.value, result.bound
    ours = (len(values), _number(values.mean()), f"{values.std(ddof=1):.3g}", _span(bound.lower, bound.upper))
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


def sections(result: Result) -> list[Section]:
    return [
        _result_section(result),
        _inputs_section(result),
        *([_envelope_section(result)] if len(result.model.axis) else []),
        _distribution_section(result),
        _wilks_section(result),
        _sensitivity_section(result),
        *([_published_section(result)] if result.study.published else []),
    ]


def lines(result: Result) -> list[str]:
    """For the terminal."""
    table = sensitivity_grid(result).as_text()
    return [*(f"  {name}: {text}" for name, text in summary(result)), "", table]
