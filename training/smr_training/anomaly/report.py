"""What `smr train anomaly` prints, and its HTML report. Both are made from the bundle alone."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.patches import Rectangle

from smr_edge.bundles.bundle import Bundle
from smr_edge.core.frame import Floats
from smr_edge.diagnosis.detection.empirical import AnomalySettings
from smr_training.anomaly.measurement import Basis
from smr_training.anomaly.thresholds import RATE_TOLERANCE
from smr_training.anomaly.training import LONG_ROWS
from smr_training.report import Grid, Plot, Section, new_figure, write_report

OFTEN_OUTSIDE = 0.2  # a larger share of healthy rows outside gets a caution
_ROWS_MEASURED = {
    Basis.CALIBRATION: "rows of the calibration table",
    Basis.HELD_OUT: "held-out rows",
    Basis.FOLDS: "rows, each judged by a model that was fitted without it",
    Basis.FITTED: "rows of the table itself, which is too short to hold any out",
}


def _scores(bundle: Bundle) -> dict[str, Any]:
    return bundle.manifest.scores


def summary_lines(bundle: Bundle) -> list[str]:
    """What the model is, its false alarms on raw rows, and any reason not to trust it."""
    settings, scores = AnomalySettings.model_validate(bundle.manifest.settings), _scores(bundle)
    judged = [name for name in bundle.input_names if name not in settings.operating_point]
    lines = [
        f"{settings.method.capitalize()} model of {', '.join(judged)}.",
        f"Prepared {scores['preparation']}.",
    ]
    if settings.operating_point:
        lines.append(
            f"Regions of the operating point ({', '.join(settings.operating_point)}): "
            f"{len(bundle.arrays['region_rows'])}. "
            f"Outside them: {scores['held_out_outside_share']:.2%} of the rows tried."
        )
    rows = f"{scores['held_out_rows']:,} {_ROWS_MEASURED[scores['basis']]}"
    lines.append(f"In alarm on {scores['held_out_alarm_share']:.2%} of {rows}.")
    if scores["short_table"]:
        lines.append(
            f"The limits are wide, because there are under {LONG_ROWS:,} rows and no --calibrate table."
        )
    else:
        lines.append(
            f"Asked for {scores['asked_alarm_share']:.2%}. On new runs like these, without outliers, "
            f"expect up to {scores['alarm_share_upper_bound']:.2%}."
        )
    return lines + [f"Caution: {caution}" for caution in _cautions(scores)]


def _cautions(scores: dict[str, Any]) -> list[str]:
    cautions = [
        f"the column {name!r} varies, but every row was learned as healthy. Remove any faults."
        for name in scores["varying_labels"]
    ]
    if scores["held_out_alarm_share"] > RATE_TOLERANCE * scores["asked_alarm_share"]:
        channel = next(iter(scores["alarm_rows_by_channel"]))
        cautions.append(
            f"that is more than was asked for, chiefly from {channel!r}. The limits are not widened "
            "for outliers, and these rows may differ from the others. The report shows where the alarms are."
        )
    if scores["held_out_outside_share"] > OFTEN_OUTSIDE:
        cautions.append("many healthy rows are outside, and so not judged. Record each point for longer.")
    return cautions


def write_anomaly_report(path: Path, bundle: Bundle, notes: Sequence[str] = ()) -> None:
    """Write the report of a bundle that `train_anomaly` has made. `notes` say how its table was read."""
    settings = AnomalySettings.model_validate(bundle.manifest.settings)
    sections = [
        Section("Summary", summary_lines(bundle)),
        Section("False alarms", _false_alarm_blocks(_scores(bundle))),
        Section("Channels", _channel_blocks(bundle, settings)),
    ]
    if settings.operating_point:
        sections.append(Section("Operating points", _region_blocks(bundle, settings)))
    if notes:
        sections.append(Section("How the table was read", notes))
    write_report(path, f"Anomaly detector: {path.resolve().parent.name}", sections)


def _false_alarm_blocks(scores: dict[str, Any]) -> list[str | Grid | Plot]:
    text = "The rows were streamed as recorded, with their outliers and gaps, by the code of smr predict."
    if scores["basis"] == Basis.HELD_OUT and scores["held_out_ranges"]:
        ranges = ", ".join(f"{first:,} to {last:,}" for first, last in scores["held_out_ranges"])
        text += f" The held-out rows, counted from 1, are {ranges}."
    figures = [
        scores["held_out_rows"],
        f"{scores['held_out_alarm_share']:.2%}",
        scores["alarm_episodes"],
        scores["longest_episode_rows"],
    ]
    profile = scores["profile"]
    edges = np.linspace(0, scores["held_out_rows"], len(profile["peak_score"]) + 1)
    figure = new_figure(9, 4.2)
    top, bottom = figure.subplots(2, sharex=True)
    top.stairs(profile["peak_score"], edges, baseline=None, label="highest score")
    top.axhline(1, color="C3", linewidth=1, label="threshold")
    top.set(ylabel="Score", ylim=(0, 1.25 * max(1, *profile["peak_score"])))
    top.legend(ncols=2, loc="upper right")
    if scores["held_out_outside_share"]:
        bottom.stairs(
            100 * np.array(profile["outside_share"]), edges, fill=True, color="0.7", label="outside"
        )
    bottom.stairs(100 * np.array(profile["alarm_share"]), edges, fill=True, color="C3", label="in alarm")
    bottom.set(xlabel="Rows tried, in order", ylabel="Share of rows, %", ylim=(0, 100))
    bottom.legend(ncols=2, loc="upper right")
    return [
        text,
        Grid(["Rows", "In alarm", "Episodes", "Longest, rows"], [figures]),
        Plot.of(figure, "The healthy rows that were tried, block by block."),
    ]


def smallest_offsets(bundle: Bundle) -> Floats:
    """(regions, inputs): the steady error in one channel that takes a shift test to its threshold.

    A model without operating points has one region. A channel that no test watches gets infinity.
    """
    arrays, channels = bundle.arrays, len(bundle.input_names)
    # A network's residuals are those of its targets, which come first among its inputs.
    gains = arrays.get("gains", np.eye(len(arrays["owners"]), channels))
    gains = abs(gains).reshape(-1, len(arrays["owners"]), channels)
    score_per_deviation = (gains / arrays["shift_limits"].min(axis=0)[:, None]).max(axis=1)
    with np.errstate(divide="ignore"):
        return arrays["scale"] / score_per_deviation


def _channel_blocks(bundle: Bundle, settings: AnomalySettings) -> list[str | Grid]:
    arrays, offsets = bundle.arrays, np.median(smallest_offsets(bundle), axis=0)
    alarm_rows = _scores(bundle)["alarm_rows_by_channel"]
    rows = []
    for index, name in enumerate(bundle.input_names):
        judged = index in arrays["owners"]
        role = "judged" if judged else "operating point" if settings.operating_point else "input"
        spread = [float(arrays["centre"][index]), float(arrays["scale"][index])]
        rows.append(
            [name, role, *spread, float(offsets[index]) if judged else np.nan, alarm_rows.get(name, 0)]
        )
    note = "The smallest offset is the lasting error in one channel alone that reaches the alarm threshold"
    note += ", as the median over the regions." if settings.operating_point else "."
    return [note, Grid(["Channel", "Role", "Mean", "Deviation", "Smallest offset", "False alarm rows"], rows)]


def _region_blocks(bundle: Bundle, settings: AnomalySettings) -> list[str | Grid | Plot]:
    arrays, names = bundle.arrays, settings.operating_point
    centre, scale = (arrays[name][arrays["point_columns"]] for name in ("centre", "scale"))
    lows, highs = (centre + scale * arrays[name] for name in ("region_lows", "region_highs"))
    order = np.lexsort(lows.T[::-1])
    rows = []
    for region in order:
        ranges = [f"{low:.4g} to {high:.4g}" for low, high in zip(lows[region], highs[region], strict=True)]
        rows.append([*ranges, int(arrays["region_rows"][region])])
    blocks: list[str | Grid | Plot] = [
        "The model judges a row only inside one of these regions. Elsewhere it reports outside.",
        f"After the point has moved, it reports outside for {int(arrays['settle_rows'])} more rows.",
        Grid([*names, "Training rows"], rows),
    ]
    if len(names) == 2:
        figure = new_figure(6.5, 4)
        axes = figure.subplots()
        for low, high in zip(lows, highs, strict=True):
            axes.add_patch(Rectangle(tuple(low), *(high - low), alpha=0.5, edgecolor="C0"))
        axes.autoscale_view()
        axes.set(xlabel=names[0], ylabel=names[1])
        blocks.append(Plot.of(figure, "The regions."))
    return blocks
