"""What the trainer tells its user: how well each channel is estimated, and which have no support."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from smr_edge.bundles.bundle import Bundle
from smr_training.report import Grid, Section, write_report

_COLUMNS = (
    "Error is the root mean square of a reading less its estimate, on runs that were held out, without the "
    "worst 1 %. Tolerance is the steady error that usually raises an alarm while the plant is calm. Both are "
    "in the channel's unit."
)


def _channel_grid(bundle: Bundle) -> Grid:
    scores: dict[str, Any] = bundle.manifest.scores
    rows = [
        [
            name,
            f"{each['error']:.3g}",
            f"{each['tolerance']:.3g}",
            "never" if each["blame_after_s"] is None else f"{each['blame_after_s']:g} s",
            ", ".join(each["vouched_by"]) or "nothing",
        ]
        for name, each in scores["channels"].items()
    ]
    return Grid(["channel", "error", "tolerance", "blamed after", "vouched for by"], rows)


def _findings(bundle: Bundle) -> list[str]:
    scores: dict[str, Any] = bundle.manifest.scores
    settings, channels = bundle.manifest.settings, scores["channels"]
    sole_witnesses = [
        name
        for name, each in channels.items()
        if each["blame_after_s"] is None and name not in scores["unvouched"]
    ]
    pairs = sorted(
        {" and ".join(sorted([name, other])) for name in channels for other in channels[name]["looks_like"]}
    )
    lists = {
        "Nothing vouches for these, so they get no virtual value and are never blamed": scores["unvouched"],
        "Never blamed, as the process or one other sensor can look the same": sole_witnesses,
        "Small drifts of these cannot be told apart": pairs,
        "These never varied, and are left out": scores["constant"],
    }
    lines = [f"{heading}: {', '.join(names)}." for heading, names in lists.items() if names]
    if not scores["fault_runs"]:
        lines.append(
            "No fault runs were given, so a fault that moves one channel alone may be blamed on its sensor. "
            "Limits and margins therefore go on reading a blamed sensor."
        )
    lines.append(
        f"Ageing is followed up to {settings['ageing_limits']:g} tolerances, and by at most one in "
        f"{settings['ageing_days']:g} days."
    )
    return lines


def _opening(bundle: Bundle) -> str:
    scores = bundle.manifest.scores
    return (
        f"Learned from {scores['healthy_hours']:.4g} healthy hours at {bundle.manifest.sample_period_s:g} s. "
        f"Regions of operation: {scores['regions']}. Fault runs: {scores['fault_runs']}. "
        f"Small drifts are judged in {scores['finely_judged_share']:.0%} of those hours; in the rest "
        "the plant moves, or is where few runs have been."
    )


def summary_lines(bundle: Bundle) -> list[str]:
    """The results, for the terminal."""
    return [_opening(bundle), _channel_grid(bundle).as_text(), *_findings(bundle)]


def report_sections(bundle: Bundle) -> list[Section]:
    """The same, for a page."""
    return [
        Section("Summary", [_opening(bundle), *_findings(bundle)]),
        Section("Channels", [_COLUMNS, _channel_grid(bundle)]),
    ]


def write_estimates_report(path: Path, bundle: Bundle, notes: Sequence[str]) -> None:
    """`notes` say how the tables were read."""
    write_report(
        path, "Learned estimates", [*report_sections(bundle), *[Section("Data", notes)] * bool(notes)]
    )
