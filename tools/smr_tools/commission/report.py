"""The one report of a commissioning."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from smr_edge.bundles.bundle import load_bundle
from smr_tools.campaign import runs as campaign
from smr_tools.commission import signatures
from smr_tools.commission.advice import ambiguities, helpful_instruments
from smr_tools.commission.job import Job
from smr_tools.commission.signatures import FaultAnalysis, Signature
from smr_tools.commission.sizing import scan_period_s
from smr_tools.commission.verdict import Criterion
from smr_tools.sweep import runs as sweep
from smr_training.api import REPORT
from smr_training.estimates.report import report_sections
from smr_training.report import Grid, Plot, Section, new_figure, write_report

Block = str | Grid | Plot

_CHANGES_SHOWN = 4
_CONFIDENCE = 0.95
_LARGEST_SHADED_ERRORS = 100.0


def verdict_line(job: Job) -> str:
    fit = "fit" if job.record.fit_for_autonomy else "NOT fit"
    return f"{job.config.plant.name} is {fit} for autonomous authority"


def criteria_grid(found: Sequence[Criterion]) -> Grid:
    return Grid(
        ["Need", "Met", "Evidence"], [[need, "yes" if met else "NO", why] for need, met, why in found]
    )


def _verdict(job: Job, found: Sequence[Criterion]) -> Section:
    record = job.record
    blocks: list[Block] = [f"{verdict_line(job)}.", criteria_grid(found)]
    if record.fit_for_autonomy:
        bound = 1 - (1 - _CONFIDENCE) ** (1 / len(record.campaign))
        blocks.append(
            f"With {_CONFIDENCE:.0%} confidence, fewer than {bound:.1%} of such runs would fail. That holds "
            "for the plant as its model describes it. Run the real plant under advisory authority first."
        )
    else:
        blocks.append("The configuration is written with advisory authority, under which it writes nothing.")
    return Section("Verdict", blocks, failed=not record.fit_for_autonomy)


def _steps(job: Job, titles: Mapping[str, str]) -> Section:
    rows = [
        [titles[name], "left out" if step.left_out else f"{step.seconds:,.0f} s", " ".join(step.lines)]
        for name, step in job.record.steps.items()
    ]
    own_reports = [
        f"models/{path.parent.name}/{REPORT}" for path in sorted(job.out.glob(f"models/*/{REPORT}"))
    ]
    details = [f"Each model has a report of its own: {', '.join(own_reports)}."] if own_reports else []
    return Section("What was done and left out", [Grid(["Step", "Time", "Result"], rows), *details])


def _in_words(signature: Signature, units: Mapping[str, str]) -> str:
    changes = [
        f"{each.channel} {each.amount:+.3g} {units[each.channel]}".removesuffix(" 1")
        for each in signature.changes[:_CHANGES_SHOWN]
    ]
    more = len(signature.changes) - _CHANGES_SHOWN
    return ", ".join(changes) + (f", and {more} more" if more > 0 else "") or "nothing"


def _signature_plot(analysis: FaultAnalysis, channels: Sequence[str]) -> Plot:
    sizes = [{change.channel: change.errors for change in each.changes} for each in analysis.signatures]
    shown = [name for name in channels if any(name in each for each in sizes)]
    figure = new_figure(min(4 + 0.3 * len(shown), 12), 2.2 + 0.24 * len(sizes))
    axes = figure.subplots()
    matrix = np.arcsinh([[each.get(name, 0.0) for name in shown] for each in sizes])
    limit = np.arcsinh(_LARGEST_SHADED_ERRORS)
    axes.imshow(matrix, cmap="RdBu_r", vmin=-limit, vmax=limit, aspect="auto")
    axes.grid(False)
    axes.set_xticks(range(len(shown)), shown, rotation=60, ha="right", rotation_mode="anchor")
    axes.set_yticks(range(len(sizes)), [each.fault for each in analysis.signatures])
    caption = f"Red is up and blue is down. The darkest is {_LARGEST_SHADED_ERRORS:g} instrument errors."
    return Plot.of(figure, caption)


def _faults(job: Job) -> Section:
    analysis, blocks = job.record.faults, list[Block]()
    if analysis and job.definition:
        model = job.definition.model
        units = {channel.name: channel.unit for channel in job.config.plant.channels}
        rows = [
            [
                each.fault + " (accident)" * each.accident,
                _in_words(each, units),
                min((change.after_s for change in each.changes), default=np.nan),
                each.trips_after_s or np.nan,
            ]
            for each in analysis.signatures
        ]
        blocks += [
            f"Each fault strikes the nominal plant at {model.starts_at}, at a severity of "
            f"{signatures.SEVERITY:g} or its least, with no controller. A fault of equipment strikes in a "
            f"move. It is watched for {signatures.WATCHED_S * model.time_scale:,g} s, or until a trip. "
            f"A change shows once it is {signatures.VISIBLE_ERRORS:g} times the instrument's error.",
            Grid(["Fault", "Largest changes", "Shows within, s", "Trips within, s"], rows),
            *(f"The model failed with {failure}" for failure in analysis.failures),
        ]
        if any(each.changes for each in analysis.signatures):
            blocks.append(_signature_plot(analysis, list(units)))
    if scores := job.record.class_scores:
        named = [
            [name, each.onsets, each.named, np.nan if each.median_delay_s is None else each.median_delay_s]
            for name, each in scores.items()
        ]
        blocks += [
            "The classifier, on held-out runs:",
            Grid(["Fault", "Onsets", "Named", "Median delay, s"], named),
        ]
    return Section("What each fault looks like", blocks or ["The data has no fault."])


def _instruments(job: Job, estimate_scores: dict[str, Any]) -> list[Section]:
    pairs = list(ambiguities(job.record, estimate_scores))
    uses = [[name, "; ".join(each)] for name, each in helpful_instruments(job.record, estimate_scores)]
    source = "A new instrument is one for a value that the model gives, and that no channel measures."
    return [
        Section(
            "What cannot be told apart",
            [Grid(["This", "and this", "Why"], pairs) if pairs else "Nothing was found."],
        ),
        Section(
            "Which instrument would help",
            [Grid(["Instrument", "It would"], uses), source] if uses else ["None was found."],
        ),
    ]


def _closed_loop(job: Job) -> list[Section]:
    record, sections = job.record, []
    scan = f"The scan period was {scan_period_s(job.config):g} s."
    if record.edges:
        rows = [
            [
                each.edge,
                *(each.weights.get(name, np.nan) for name in ("time", "energy", "overshoot")),
                each.problem or "",
            ]
            for each in record.edges
        ]
        grid = Grid(["Edge", "Time, s", "Energy", "Overshoot", "Problem"], rows)
        sections.append(Section("Edge weights", [grid], failed=any(each.problem for each in record.edges)))
    if record.sweep:
        counts = [line for line in sweep.summary(record.sweep) if not line.startswith(" ")]
        others = [[each.name, each.verdict, each.detail] for each in record.sweep if each.verdict != "passed"]
        blocks: list[Block] = [scan, _counts_grid(counts)]
        if others:
            blocks += [
                Grid(["Case", "Verdict", "What happened"], others),
                "`smr hil` repeats each from its file in sweep/.",
            ]
        sections.append(
            Section("Sweep", blocks, failed=any(each.verdict == "failed" for each in record.sweep))
        )
    if record.campaign:
        failed = [
            [each.seed, each.kind, "; ".join(each.problems)] for each in record.campaign if each.problems
        ]
        blocks = [scan, _counts_grid(campaign.summary(record.campaign, job.require_model()))]
        if failed:
            blocks += [
                Grid(["Seed", "Kind", "What happened"], failed),
                "`smr hil` repeats each from its file in campaign/failures.",
            ]
        sections.append(Section("Campaign", blocks, failed=bool(failed)))
    return sections


def _counts_grid(lines: Sequence[str]) -> Grid:
    return Grid(["Count", "Result"], [line.strip().split(": ", 1) for line in lines])


def write_commissioning_report(job: Job, found: Sequence[Criterion], titles: Mapping[str, str]) -> None:
    """Write `report.html` in the output folder. `titles` has each step's title by its name."""
    estimates = load_bundle(job.bundle_folder("estimates")) if job.record.has_done("estimates") else None
    sections = [
        _verdict(job, found),
        _steps(job, titles),
        _faults(job),
        *_instruments(job, dict(estimates.manifest.scores) if estimates else {}),
    ]
    if estimates:
        blocks = [block for section in report_sections(estimates) for block in section.blocks]
        sections.append(Section("Learned estimates", blocks))
    write_report(job.out / REPORT, f"Commissioning: {job.config.plant.name}", [*sections, *_closed_loop(job)])
