"""A study's result in words, for the terminal and for the head of its report."""

import math

from smr_training.report import Grid
from smr_training.uq.analysis import StudyResult, SurrogateBound, first_failure
from smr_training.uq.bounds import level
from smr_training.uq.user_models import UserModel


def span(lower: float, upper: float) -> str:
    """A bound in words. An infinite end is not bounded."""
    if math.isinf(lower):
        return "none" if math.isinf(upper) else f"at most {upper:.5g}"
    return f"at least {lower:.5g}" if math.isinf(upper) else f"{lower:.5g} to {upper:.5g}"


def _against(lower: float, upper: float, measured: float) -> str:
    distance = min(abs(measured - lower), abs(measured - upper))
    if math.isinf(distance):
        return "no bound"
    return f"{'inside' if lower <= measured <= upper else 'OUTSIDE'} by {distance:.3g}"


def why_no_bound(result: StudyResult) -> str:
    """Explain a result that has no bound, and what would give one."""
    failures, samples = int(result.outputs.failed.sum()), result.study.samples
    if result.surrogate_bound is not None:
        outside, samples = result.surrogate_bound.outside, result.surrogate_bound.samples
        return (
            f"no bound: {outside:,} of {samples:,} samples lie outside the surrogate's domain. "
            "Narrow the distributions with min and max, or train on a wider table"
        )
    wilks = result.study.wilks
    tolerable_share = (1 - wilks.coverage) / (2 if wilks.side == "both" else 1)
    advice = "Mend the failed runs"
    if failures / samples < tolerable_share:
        advice += ", or take more samples for a higher order"
    return (
        f"no bound: {failures} of {samples} samples have no result, and a bound of order "
        f"{result.bound.order} tolerates {result.bound.order - 1}. {advice}"
    )


def _surrogate_line(bound: SurrogateBound) -> str:
    share = bound.share
    on_ends = f"{100 * share.wilks.coverage:.4g}/{100 * share.wilks.confidence:.4g}"
    line = (
        f"{span(bound.lower, bound.upper)} (a {on_ends} bound on the ends of "
        f"{100 * share.interval_coverage:.4g} % intervals, from {bound.samples:,} samples"
    )
    if bound.outside:
        line += f", of which {bound.outside:,} outside the domain count as beyond it"
    if share.assumes_normal:
        line += "; approximate: the surrogate's errors are taken as normal"
    return f"{line})"


def summary(result: StudyResult) -> list[tuple[str, str]]:
    """The bound, built up step by step, as pairs of a label and a text."""
    study, bound, values, allowance = result.study, result.bound, result.values, result.allowance
    lines = [
        (result.model.output, f"mean {values.mean():.5g}, σ {values.std(ddof=1):.3g}, {len(values)} samples")
    ]
    if isinstance(result.model, UserModel) and result.model.log and result.model.log.reused:
        lines.append(("Resumed", f"{result.model.log.reused:,} runs were taken from {result.model.log.path}"))
    if failures := int(result.outputs.failed.sum()):
        first = first_failure(study, result.inputs, result.outputs)
        counted = f"{failures} of {study.samples} samples, each counted as beyond the bound. {first}"
        lines.append(("Failed", counted))
    inputs_only = f"{span(bound.lower, bound.upper)} (order {bound.order})"
    lines.append((f"{level(study.wilks)} bound, inputs only", inputs_only))
    if result.surrogate_bound is not None:
        lines.append(("With the surrogate's error", _surrogate_line(result.surrogate_bound)))
    if allowance is None:
        lines.append(
            ("Model-error allowance", "none stated: the bound says nothing of the model's own error")
        )
    else:
        basis = f"{allowance.experiments} experiments: {allowance.source}"
        lines.append(("Model-error allowance", f"{allowance.amount:.3g}, from {basis}"))
        caveat = " (approximate: it rests on few experiments)" if allowance.approximate else ""
        lines.append(("Bound with model error", span(*result.total) + caveat))
    if study.measured is not None:
        verdict = f"{_against(bound.lower, bound.upper, study.measured)} for inputs only"
        if result.total != (bound.lower, bound.upper):
            verdict += f", {_against(*result.total, study.measured)} with every allowance"
        lines.append(("Measured", f"{study.measured:g}: {verdict}"))
    if study.limit is not None:
        distance = min(abs(study.limit - end) for end in result.total)
        verdict = f"{'BROKEN' if result.breaks_limit else 'met'} by {distance:.3g}"
        lines.append(("Limit", f"{study.limit:g}: {verdict if result.has_bound else 'NOT SHOWN to be met'}"))
    return lines


def sensitivity_grid(result: StudyResult) -> Grid:
    """A row for each input, with its rank correlation and its Sobol indices."""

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


def sensitivity_notes(result: StudyResult) -> list[str]:
    """What correlations and failed runs mean for the table of sensitivities."""
    study, sobol = result.study, result.sobol
    notes = []
    sets = dict(zip(study.inputs, study.copula().sets, strict=True))
    for number in set(sets.values()):
        names = [name for name in sets if sets[name] == number]
        if len(names) > 1:
            note = f"{', '.join(names)} are correlated, so the trend of each includes the others' effect."
            if sobol.indices:
                note += " They share one pair of Sobol indices, which is that of the set."
            elif study.sobol_samples and len(names) == len(sets):
                note += " Sobol indices cannot tell them apart."
            notes.append(note)
    if sobol.failed_runs:
        outcome = (
            f"The indices rest on the {sobol.kept_share:.0%} of the design that is complete."
            if sobol.indices
            else "Too little of the design is complete for indices."
        )
        notes.append(
            f"{sobol.failed_runs:,} of the {sobol.runs:,} runs for the Sobol indices have no result. "
            f"{outcome} The bound does not use these runs."
        )
    return notes


def lines(result: StudyResult) -> list[str]:
    """The result for the terminal."""
    steps = [f"  {label}: {text}" for label, text in summary(result)]
    return [*steps, "", sensitivity_grid(result).as_text(), *sensitivity_notes(result)]
