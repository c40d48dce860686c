"""An incident's report: trends against thresholds, and commanded against achieved."""

import math
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from smr_edge.journal.reader import Reader
from smr_edge.journal.times import utc
from smr_edge.runtime.replay import Comparer, replay
from smr_tools.incident.story import LEAD_IN_S, Incident
from smr_training.report import Grid, Plot, Section, new_figure, write_report

_MOST_CHANNELS = 6
_MOST_BALANCES = 5


@dataclass
class _Panel:
    lines: dict[str, list[tuple[float, float]]] = field(default_factory=lambda: defaultdict(list))
    thresholds: set[float] = field(default_factory=set)


class _Trends:
    """Recomputed from the full-rate frames, so the scores are those that the controller saw."""

    def __init__(self, reader: Reader, incident: Incident, plant: dict[str, Any]) -> None:
        self.checks: dict[str, _Panel] = defaultdict(_Panel)
        self.setpoints: dict[str, _Panel] = defaultdict(_Panel)
        self.blamed: dict[str, None] = {}
        self.differing = 0
        times_s, values, comparer = [], [], Comparer()
        start_s = incident.start.time_s
        for recorded, decision in replay(reader, start_s - LEAD_IN_S, incident.steps[-1].time_s + LEAD_IN_S):
            self.differing += bool(comparer.differences(recorded, decision))
            if len(decision.readings.values) != len(plant["channels"]):
                continue
            time_s = decision.time_s
            times_s.append(time_s)
            values.append(decision.readings.values)
            for margin in decision.margins:
                self._add(
                    f"{margin.name}, {margin.unit}",
                    margin.limit,
                    time_s,
                    bound=margin.bound,
                    estimate=margin.estimate,
                )
            for residual in decision.detection.residuals:
                self._add(f"{residual.name}, score", 1.0, time_s, score=residual.score)
            if decision.recognition:
                self._add("recognition", None, time_s, confidence=decision.recognition.confidence)
            for anomaly in decision.detection.anomalies:
                self.blamed |= dict.fromkeys(anomaly.channels[:1])
            wrote_setpoints, _ = recorded.outline["writes"] or (False, 0)  # or only a heartbeat
            for point, written, read in zip(
                plant.get("setpoints", ()), recorded.setpoints, recorded.frame.readbacks, strict=False
            ):
                lines = self.setpoints[point["name"]].lines
                lines["commanded"].append((time_s, written if wrote_setpoints else math.nan))
                lines["read back"].append((time_s, read))
        scores = [title for title, panel in self.checks.items() if "score" in panel.lines]
        scores.sort(key=lambda title: -np.nan_to_num(np.array(self.checks[title].lines["score"])[:, 1]).max())
        for title in scores[_MOST_BALANCES:]:
            del self.checks[title]
        self.times_s, self.values = np.array(times_s), np.array(values)

    def _add(self, title: str, threshold: float | None, time_s: float, **lines: float) -> None:
        if threshold is not None:
            self.checks[title].thresholds.add(threshold)
        for label, value in lines.items():
            self.checks[title].lines[label].append((time_s, value))


def _channel_panels(trends: _Trends, incident: Incident, plant: dict[str, Any]) -> dict[str, _Panel]:
    """The channels that the alarms name, then those that moved most before the controller acted."""
    names = [channel["name"] for channel in plant["channels"]]
    limits = incident.rules.limits
    subjects = [alarm.subject.partition(":")[2] for alarm in incident.causes]
    named = [limits[name].channel if name in limits else name for name in subjects]
    before = np.nan_to_num(trends.values[trends.times_s <= incident.start.time_s])
    early = before[: max(1, len(before) // 2)]
    moved = np.abs(before[-1] - np.median(early, 0)) / (early.std(0) + 1e-9) if len(before) else np.zeros(0)
    chosen = dict.fromkeys([*named, *trends.blamed, *(names[index] for index in np.argsort(-moved))])
    panels: dict[str, _Panel] = defaultdict(_Panel)
    for name in [name for name in chosen if name in names][:_MOST_CHANNELS]:
        panels[name].lines[name] = list(zip(trends.times_s, trends.values[:, names.index(name)], strict=True))
        bands = [limit for limit in limits.values() if limit.channel == name]
        panels[name].thresholds = {
            end for band in bands for end in (band.min, band.max) if math.isfinite(end)
        }
    return panels


def _recovery_panels(reader: Reader, incident: Incident, document: dict[str, Any]) -> dict[str, _Panel]:
    nodes = (document.get("graph") or {}).get("nodes", {}).values()
    wanted = {name for node in nodes for part in ("setpoints", "arrive") for name in node.get(part, {})}
    names = reader.point_names()
    panels: dict[str, _Panel] = defaultdict(_Panel)
    for row in reader.history(incident.from_s, incident.to_s):
        for name, value in zip(names[row.setup], row.numbers.tolist(), strict=True):
            if name in wanted:
                panels[name].lines[name].append((row.time_s, value))
    return panels


def _plot(panels: dict[str, _Panel], start_s: float, caption: str) -> list[Plot]:
    if not panels:
        return []
    rows = math.ceil(len(panels) / 3)
    figure = new_figure(10, 2.1 * rows + 0.3)
    for index, (title, panel) in enumerate(panels.items()):
        axes = figure.add_subplot(rows, 3, index + 1, title=title.strip(", "), xlabel="s from the start")
        for (label, points), style in zip(panel.lines.items(), ("-", "--"), strict=False):
            times_s, values = np.array(points).T
            axes.plot(times_s - start_s, values, style, label=label, linewidth=1.1)
        for threshold in panel.thresholds:
            axes.axhline(threshold, color="#b3261e", linewidth=1)
        axes.axvline(0, color="black", linewidth=0.8, linestyle=":")
        if len(panel.lines) > 1:
            axes.legend()
    return [Plot.of(figure, caption)]


def write_page(reader: Reader, incident: Incident, path: Path) -> None:
    document = reader.setup(incident.start.setup).document
    start_s = incident.start.time_s
    trends = _Trends(reader, incident, document["plant"])
    count = len(trends.times_s)
    check = f"{count - trends.differing:,} of {count:,} replayed decisions match the recorded ones."
    sections = [
        Section(
            "Summary",
            [Grid(("", ""), incident.summary()), check if count else "No full-rate frames are kept."],
        )
    ]
    if count:
        channels = _channel_panels(trends, incident, document["plant"])
        sections += [
            Section(
                "Trends against thresholds",
                [
                    *_plot(
                        channels,
                        start_s,
                        "The channels that the alarms name or that moved most. Limits are red.",
                    ),
                    *_plot(trends.checks, start_s, "Margins, the highest balances, and recognition."),
                ],
            ),
            Section("Commanded against achieved", _plot(trends.setpoints, start_s, "Set points.")),
        ]
    recovery = _recovery_panels(reader, incident, document)
    events = [
        (f"{event.time_s - start_s:+.1f}", utc(event.unix_s), event.kind, event.subject, event.message)
        for event in incident.events
        if event.time_s >= incident.from_s
    ]
    sections += [
        Section("Recovery", _plot(recovery, start_s, "What the plant achieved, and its set points.")),
        Section("Events", [Grid(("s", "UTC", "Kind", "Subject", "Message"), events)]),
    ]
    write_report(path, f"Incident at {utc(incident.start.unix_s)}", sections)
