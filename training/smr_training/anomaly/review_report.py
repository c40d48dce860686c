"""The HTML report of `smr review`."""

from datetime import UTC, datetime

import numpy as np

from smr_training.anomaly.review import CLUSTERS, ModelErrors, Review
from smr_training.report import Grid, Plot, Section, new_figure

UNIX_TIMES = (1e8, 1e10)  # seconds in this range are dates
EVENTS_SHOWN = 200


def _dated(review: Review) -> bool:
    return bool(UNIX_TIMES[0] < review.times_s.min() and review.times_s.max() < UNIX_TIMES[1])


def moment(review: Review, row: int) -> str:
    """A row's time in words: a date, or else seconds or a row number, with its run."""
    time_s = float(review.times_s[row])
    if _dated(review):
        return f"{datetime.fromtimestamp(time_s, UTC):%Y-%m-%d %H:%M:%S}"
    ends = np.cumsum(list(map(len, review.history.values)))
    run = review.history.runs[np.searchsorted(ends, row, side="right")]
    where = f"{time_s:.10g} s" if review.history.period_s else f"row {time_s + 1:.0f}"
    return f"{where} of run {run}" if run else where


def agreement_text(review: Review) -> str:
    everywhere, flagged = review.agreement()
    among = "neither flags any" if np.isnan(flagged) else f"on {flagged:.1%} of those that either flags"
    return f"The two models agree on {everywhere:.2%} of the judged rows, and {among}."


def _model_section(title: str, note: str, review: Review, model: ModelErrors) -> Section:
    in_order = (np.diff(review.times_s) >= 0).all()
    axis = (
        review.times_s.astype("datetime64[s]")
        if _dated(review) and in_order
        else np.arange(len(model.errors))
    )
    figure = new_figure(9, 4.5)
    top, bottom = figure.subplots(2, sharex=True)
    top.plot(axis, review.measured, lw=0.6, label="measured")
    top.plot(axis, review.measured - model.errors, lw=0.6, label="predicted")
    top.set(ylabel=review.history.names[0])
    top.legend(ncols=2)
    bottom.plot(axis, np.where(model.clusters >= 0, model.errors, np.nan), lw=0.5, color="0.6")
    bottom.set(ylabel="error of the judged rows", xlabel="" if axis.dtype.kind == "M" else "row")
    map_figure = new_figure(9, 3.2)
    scatter = map_figure.subplots()
    for cluster in range(CLUSTERS):
        members, colour = model.clusters == cluster, f"C{cluster}"
        shown = members & model.flagged
        bottom.plot(axis[shown], model.errors[shown], ".", ms=3, color=colour)
        share = members.sum() / np.count_nonzero(model.clusters >= 0)
        scatter.plot(*model.features[members].T, ".", ms=3, color=colour, label=f"{cluster + 1}: {share:.2%}")
    scatter.set(xlabel="squared error", ylabel="squared error step")
    scatter.legend(title="cluster")
    plots = [
        Plot.of(figure, "Flagged rows, in their cluster's colour."),
        Plot.of(map_figure, "The five clusters."),
    ]
    return Section(title, [note, *plots])


def sections(review: Review) -> list[Section]:
    """The report's sections: the events, the two models and their agreement, and the causes."""
    target, *inputs = review.history.names
    events = [
        (
            moment(review, event.start),
            moment(review, event.stop - 1),
            event.peak_error,
            event.found_by,
        )
        for event in review.events[:EVENTS_SHOWN]
    ]
    one, other = (model.flagged[model.clusters >= 0] for model in (review.empirical, review.hybrid))
    counts = [
        (f"empirical: {word}", int(np.sum((one == flag) & ~other)), int(np.sum((one == flag) & other)))
        for word, flag in (("normal", False), ("flagged", True))
    ]
    terms = zip(
        review.coefficients, [f" * lag({name}, {review.low_pass_s:.4g})" for name in inputs], strict=False
    )
    equation = " + ".join([*(f"{k:.4g}{term}" for k, term in terms), f"{review.coefficients[-1]:.4g}"])
    found = f"{len(review.events)} events"
    if len(review.events) > EVENTS_SHOWN:
        found += f", the first {EVENTS_SHOWN} shown"
    causes = "Transfer entropy between the channels' own residuals. Zero means no more than chance."
    return [
        Section(
            "Events",
            [
                f"{found}. A positive error means that {target} was above its prediction.",
                Grid(("from", "to", "peak error", "found by"), events),
                f"Reviewed: {review.history.summary()}.",
            ],
        ),
        Section(
            "Agreement", [agreement_text(review), Grid(("rows", "hybrid: normal", "hybrid: flagged"), counts)]
        ),
        _model_section("Empirical model", f"A network on {', '.join(inputs)}.", review, review.empirical),
        _model_section("Hybrid model", f"{target} = {equation}".replace("+ -", "- "), review, review.hybrid),
        Section(
            "Cause to effect",
            [causes, Grid(("channel", "bits out", "bits in", "tells most about"), review.causes)],
        ),
    ]
