"""What `smr train forecast` prints, and its report."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, cast

import numpy as np

from smr_edge.bundles.bundle import Bundle
from smr_edge.forecast.model import ForecastModel
from smr_edge.forecast.tables import history_of
from smr_training.forecast.preparation import Part
from smr_training.forecast.training import Trained
from smr_training.report import Grid, Plot, Section, new_figure, write_report

_GOOD_COVER = (0.90, 0.99)  # acceptable for a 95 % band; wide, because few runs are held out
_SHOWN_CHANNELS = 4
_SHOWN_HORIZONS = 12  # the length of the example, in longest horizons

ByChannel = dict[str, dict[str, float]]


def _by_horizon(bundle: Bundle) -> dict[str, ByChannel]:
    """The held-out scores of the channels that ever changed."""
    horizons = cast(dict[str, Any], bundle.manifest.scores["horizons"])
    return {
        horizon: {name: figures for name, figures in channels.items() if figures["rms_change"] > 0}
        for horizon, channels in horizons.items()
    }


def _skill(figures: dict[str, float]) -> float:
    """The error, as a share of the error of assuming no change. Lower is better."""
    return figures["rms_error"] / figures["rms_change"]


def summary_lines(trained: Trained) -> list[str]:
    """How much was learned from, and how good the forecast was on the rows that were held out."""
    manifest = trained.bundle.manifest
    layout, scores = ForecastModel.of(trained.bundle).layout, manifest.scores
    parts = "runs" if trained.split.by_run else "blocks of time"
    lines = [
        f"{scores['hours']:g} hours of {len(layout.channels)} channels and {len(layout.setpoints)} set "
        f"points, in steps of {layout.period_s:g} s. {len(trained.split.held_out)} {parts} were held out:"
    ]
    for horizon, channels in _by_horizon(trained.bundle).items():
        if not channels:
            lines.append(
                f"  +{horizon} s: nothing there could check it. Give more rows before you rely on it."
            )
            continue
        skills = [_skill(figures) for figures in channels.values()]
        cover = float(np.mean([figures["cover"] for figures in channels.values()]))
        advice = (
            "" if _GOOD_COVER[0] <= cover <= _GOOD_COVER[1] else "; more runs would bring that nearer 95%"
        )
        lines.append(
            f"  +{horizon} s: the error is {min(skills):.2f} to {max(skills):.2f} of that of assuming no "
            f"change; the bands cover {cover:.1%}{advice}"
        )
    if outside := cast(float, scores["outside"]):
        lines.append(f"  {outside:.1%} of those rows were outside what was learned, and are not counted.")
    return lines


def _example(model: ForecastModel, parts: Sequence[Part], names: Sequence[str]) -> Plot:
    """Forecasts from several times in the held-out part in which the set points move most."""
    layout = model.layout
    longest = layout.steps[-1]

    def moves(part: Part) -> int:
        shown = part.stretch.setpoints[part.start : part.stop][: _SHOWN_HORIZONS * longest]
        return int(np.diff(shown, axis=0).any(axis=1).sum())

    stretch, start, stop = max(parts, key=moves)
    stop = min(stop, start + _SHOWN_HORIZONS * longest)
    origins = np.arange(start, max(stop - longest, start + 1), longest)
    history = history_of(model, stretch.readings, stretch.setpoints)
    forecast = history.forecast(model, origins, range(len(layout.steps)))
    minutes = (np.arange(start, stop + longest) - start) * layout.period_s / 60
    figure = new_figure(height_in=0.5 + 1.7 * len(names))
    rows = figure.subplots(len(names), sharex=True, squeeze=False)[:, 0]
    for axes, name in zip(rows, names, strict=True):
        channel = layout.channels.index(name)
        axes.plot(minutes[: stop - start], stretch.readings[start:stop, channel], color="0.4", linewidth=0.7)
        for row, origin in enumerate(origins):
            ahead = minutes[origin - start + np.array(layout.steps)]
            values, width = forecast.values[row, :, channel], forecast.half_width[row, :, channel]
            axes.plot(ahead, values, color="C0")
            axes.fill_between(ahead, values - width, values + width, color="C0", alpha=0.25, linewidth=0)
        axes.set_title(name, loc="left")
    rows[-1].set_xlabel("minutes")
    return Plot.of(figure, "Held-out readings (grey), and forecasts from the start of each blue piece.")


def _domain(model: ForecastModel) -> Grid:
    layout, rows = model.layout, []
    for setting, network in zip(layout.regimes, model.networks, strict=True):
        regime = ", ".join(f"{name} = {value}" for name, value in zip(layout.discrete, setting, strict=True))
        for index, name in enumerate(layout.setpoints):
            if name not in layout.discrete:
                rows.append((regime or "all", name, float(network.low[index]), float(network.high[index])))
    return Grid(("Regime", "Set point", "From", "To"), rows)


def write_forecast_report(path: Path, trained: Trained, notes: Sequence[str]) -> None:
    """Write the HTML report: a summary, an example, the errors at each horizon, and the domain."""
    model, horizons = ForecastModel.of(trained.bundle), _by_horizon(trained.bundle)
    sections = [Section("Summary", [*notes, *summary_lines(trained)])]
    *_, longest = horizons.values()
    if best := sorted(longest, key=lambda name: _skill(longest[name]))[:_SHOWN_CHANNELS]:
        sections.append(Section("An example", [_example(model, trained.split.held_out, best)]))
    header = ("Channel", "RMS error", "Assuming no change", "Mean half width of the band", "Cover")
    for horizon, channels in horizons.items():
        rows = [
            (name, each["rms_error"], each["rms_change"], each["half_width"], f"{each['cover']:.1%}")
            for name, each in channels.items()
        ]
        sections.append(Section(f"{horizon} s ahead, on held-out rows", [Grid(header, rows)]))
    outside = (
        "A forecast is marked as outside beyond these set points, for moves faster than those in the table, "
        "and where a channel reads far from what the set points gave there."
    )
    write_report(path, "Forecast", [*sections, Section("What was learned", [outside, _domain(model)])])
