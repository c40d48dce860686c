"""Draws an incident as one HTML page. It is apart from `smr_edge.incident` because it needs matplotlib."""

import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from smr_edge.core.frame import Floats
from smr_edge.incident.finding import Incident
from smr_edge.incident.frames import Frames
from smr_edge.incident.recomputing import Recomputed, recompute
from smr_edge.incident.summary import Line
from smr_edge.journal.reader import LoggedEvent, Reader
from smr_edge.journal.times import utc
from smr_training.report import Grid, Plot, Section, new_figure, write_report

_MOST_CHANNELS = 6
_MOST_BALANCES = 5
_COLUMNS = 3
_GAP_PERIODS = 2.5  # samples further apart than this many usual spacings are not joined
_BLUE, _ORANGE, _PURPLE, _RED, _GREY = "#1f4e79", "#c77700", "#9c1a9c", "#b3261e", "#888888"
# Each kind of value looks the same in every plot.
_STYLES = {
    "measured": ("-", _BLUE),
    "rejected reading": (":", _GREY),
    "estimate, not measured": ("--", _PURPLE),
    "commanded": ("-", _ORANGE),
    "advised, not written": (":", _PURPLE),
    "read back": ("--", _BLUE),
    "bound": ("-", _ORANGE),
    "bound from an estimate": ("--", _PURPLE),
    "best estimate": (":", _GREY),
    "score": ("-", _BLUE),
    "confidence": ("-", _BLUE),
}
_OBVIOUS = ({"measured"}, {"score"}, {"confidence"})  # these need no legend when alone


@dataclass
class Panel:
    """One small plot. The keys of `lines` are those of `_STYLES`."""

    title: str
    times_s: Floats
    lines: dict[str, Floats]
    limits: list[float] = field(default_factory=list)


def channel_panels(
    incident: Incident, frames: Frames, recomputed: Recomputed, document: dict[str, Any]
) -> list[Panel]:
    """The channels that the alarms name, then those that moved most before the controller acted."""
    limits = document.get("supervision", {}).get("limits", {})
    alarms = [incident.first_out, *incident.standing] if incident.first_out else incident.standing
    subjects = [alarm.subject.partition(":")[2] for alarm in alarms]
    named = [limits[name]["channel"] if name in limits else name for name in subjects]
    chosen = dict.fromkeys([*named, *recomputed.estimates, *frames.blamed, *_most_moved(incident, frames)])
    measured, rejected, units = frames.measured, frames.rejected, _units(document)
    panels = []
    for name in [name for name in chosen if name in frames.channels][:_MOST_CHANNELS]:
        column = frames.channels.index(name)
        lines = {"measured": measured[:, column], "rejected reading": rejected[:, column]}
        if name in recomputed.estimates:
            lines["estimate, not measured"] = recomputed.estimates[name]
        bands = [limit for limit in limits.values() if limit["channel"] == name]
        ends = [band.get(end) for band in bands for end in ("min", "max")]
        finite_ends = [end for end in ends if end is not None and math.isfinite(end)]
        panels.append(Panel(_title(name, units[name]), frames.times_s, lines, finite_ends))
    return panels


def _units(document: dict[str, Any]) -> dict[str, str]:
    plant = document["plant"]
    return {point["name"]: point["unit"] for point in (*plant["channels"], *plant.get("setpoints", ()))}


def _title(name: str, unit: str) -> str:
    return name if unit in ("", "1") else f"{name}, {unit}"


def _most_moved(incident: Incident, frames: Frames) -> list[str]:
    """The channels by how far their last reading before the incident lay from their earlier ones."""
    distances = {}
    for name, values in zip(
        frames.channels, frames.measured[frames.times_s <= incident.main.time_s].T, strict=True
    ):
        known = values[np.isfinite(values)]
        if len(known):
            early = known[: max(1, len(known) // 2)]
            distances[name] = abs(known[-1] - np.median(early)) / (early.std() + 1e-9)
    return sorted(distances, key=lambda name: -distances[name])


def check_panels(frames: Frames, recomputed: Recomputed) -> list[Panel]:
    """The margins, the detectors with the highest scores, and the classifier's confidence."""
    panels = []
    for name, last in {margin.name: margin for margins in frames.margins for margin in margins}.items():
        bound, best, estimated = np.full((3, len(frames.times_s)), np.nan)
        for row, margins in enumerate(frames.margins):
            for margin in (margin for margin in margins if margin.name == name):
                (estimated if margin.estimated_from else bound)[row] = margin.bound
                best[row] = margin.estimate
        lines = {"bound": bound, "bound from an estimate": estimated, "best estimate": best}
        panels.append(Panel(_title(name, last.unit), frames.times_s, lines, [last.limit]))
    scores = recomputed.scores
    for name in sorted(scores, key=lambda name: -np.nan_to_num(scores[name]).max())[:_MOST_BALANCES]:
        panels.append(Panel(f"{name}, score", frames.times_s, {"score": scores[name]}, [1.0]))
    if np.isfinite(frames.confidence).any():
        panels.append(Panel("recognition, confidence", frames.times_s, {"confidence": frames.confidence}))
    return panels


def setpoint_panels(frames: Frames, document: dict[str, Any]) -> list[Panel]:
    """For each set point, what was written or only advised, and what the plant showed."""
    series = {
        "commanded": frames.commanded,
        "advised, not written": frames.advised,
        "read back": frames.read_back,
    }
    units = _units(document)
    return [
        Panel(
            _title(name, units[name]),
            frames.times_s,
            {label: table[:, column] for label, table in series.items()},
        )
        for column, name in enumerate(frames.setpoints)
    ]


def history_panels(reader: Reader, incident: Incident, document: dict[str, Any]) -> list[Panel]:
    """The channels by which the graph judges an arrival, from the thinned history of the whole incident."""
    nodes = (document.get("graph") or {}).get("nodes", {}).values()
    wanted = {name for node in nodes for name in (node or {}).get("arrive", {})}
    names_of_setup = reader.point_names()
    rows = list(reader.history(incident.from_s, incident.to_s))
    readings = [dict(zip(names_of_setup[row.setup], row.numbers.tolist(), strict=True)) for row in rows]
    times_s = np.array([row.time_s for row in rows])
    return [
        Panel(
            _title(name, unit), times_s, {"measured": np.array([row.get(name, np.nan) for row in readings])}
        )
        for name, unit in _units(document).items()
        if name in wanted and rows
    ]


def _plot(reader: Reader, panels: list[Panel], main: LoggedEvent, caption: str) -> list[Plot]:
    """The panels of one plot share their times. No line crosses a time without a record."""
    if not panels:
        return []
    times_s = panels[0].times_s
    outages = reader.outages(times_s[0], times_s[-1])
    spacings_s = np.diff(times_s)
    long_spacings: ArrayLike = (
        np.flatnonzero(spacings_s > _GAP_PERIODS * np.median(spacings_s)) + 1 if len(spacings_s) else []
    )
    after_outages = np.searchsorted(times_s, [outage.from_s for outage in outages], side="right")
    breaks = np.union1d(long_spacings, after_outages).astype(int)
    offsets_s = np.insert(times_s - main.time_s, breaks, np.nan)

    rows = math.ceil(len(panels) / _COLUMNS)
    figure = new_figure(10, 2.1 * rows + 0.3)
    for index, panel in enumerate(panels):
        axes = figure.add_subplot(rows, _COLUMNS, index + 1)
        axes.set_title(panel.title, fontsize=9)
        axes.set_xlabel(f"s from {utc(main.unix_s)}")
        drawn = {label: values for label, values in panel.lines.items() if np.isfinite(values).any()}
        for label, values in drawn.items():
            style, colour = _STYLES[label]
            axes.plot(
                offsets_s, np.insert(values, breaks, np.nan), style, color=colour, label=label, linewidth=1.2
            )
        for limit in panel.limits:
            axes.axhline(limit, color=_RED, linewidth=1)
        for outage in outages:
            axes.axvspan(outage.from_s - main.time_s, outage.to_s - main.time_s, color=_PURPLE, alpha=0.2)
        axes.axvline(0, color="black", linewidth=0.8, linestyle=":")
        axes.set_xlim(min(times_s[0] - main.time_s, -1), max(times_s[-1] - main.time_s, 1))
        axes.ticklabel_format(axis="y", useOffset=False)
        if not drawn:
            axes.text(0.5, 0.5, "no value", transform=axes.transAxes, ha="center")
        elif set(drawn) not in _OBVIOUS:
            axes.legend(fontsize=7)
    return [
        Plot.of(figure, caption + (" The controller did not run in the shaded times." if outages else ""))
    ]


def _event_table(incident: Incident) -> Grid:
    advised_steps = [step.event for step in incident.steps if step.advised]
    rows = []
    for event in incident.events:
        advised = event.advised or event in advised_steps
        subject = f"{event.subject} (advised)" if advised else event.subject
        rows.append(
            (
                f"{event.time_s - incident.main.time_s:+.1f}",
                utc(event.unix_s),
                event.kind,
                subject,
                event.message,
            )
        )
    return Grid(("s", "UTC", "Kind", "Subject", "Message"), rows)


def write_page(
    reader: Reader, incident: Incident, frames: Frames | None, summary: list[Line], path: Path
) -> None:
    """Write the summary, the plots for which there is a record, and the events."""
    main = incident.main
    document = reader.setup(main.setup).document
    recomputed = (
        recompute(reader, incident, frames) if frames else Recomputed(check="No full-rate frames are kept.")
    )
    sections = [Section("Summary", [Grid(("", ""), summary), recomputed.check])]
    if frames:
        channels = channel_panels(incident, frames, recomputed, document)
        trends = [
            *_plot(
                reader,
                channels,
                main,
                "The channels that the alarms name or that moved most. Limits are red.",
            ),
            *_plot(
                reader,
                check_panels(frames, recomputed),
                main,
                "Margins, the highest scores, and recognition.",
            ),
        ]
        setpoints = _plot(reader, setpoint_panels(frames, document), main, "Set points.")
        sections += [
            Section("Trends against thresholds", trends),
            Section("Commanded against achieved", setpoints),
        ]
    history = _plot(reader, history_panels(reader, incident, document), main, "What the plant achieved.")
    sections += [Section("Recovery", history), Section("Events", [_event_table(incident)])]
    write_report(path, f"Incident at {utc(main.unix_s)}", [section for section in sections if section.blocks])
