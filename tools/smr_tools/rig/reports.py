"""The results as JUnit XML and as one HTML page."""

import re
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from importlib.metadata import version
from pathlib import Path
from xml.etree import ElementTree

from smr_edge.config.controller import Config
from smr_edge.core.files import replacing
from smr_edge.journal.times import utc
from smr_sim.scenario import Scenario
from smr_tools.rig.judge import Outcome
from smr_tools.rig.plots import plot_run
from smr_training.report import Grid, Plot, Section, write_report

_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def tally(outcomes: Sequence[Outcome]) -> str:
    """How many runs had each verdict, such as "3 passed, 1 failed"."""
    counts = Counter(outcome.verdict for outcome in outcomes)
    return ", ".join(
        f"{counts[name]} {name}" for name in ("passed", "failed", "error", "skipped") if counts[name]
    )


def _verdict(outcome: Outcome) -> str:
    return outcome.verdict.upper() if outcome.problems else outcome.verdict


def lines(outcome: Outcome, width: int) -> Iterator[str]:
    """What the terminal shows of one run. `width` is that of the longest scenario name."""
    took = f"{len(outcome.checks):2} checks, {outcome.scenario.duration_s:.0f} s in {outcome.wall_s:.1f} s"
    yield f"{_verdict(outcome):8}{outcome.scenario.name:{width}}  {outcome.skipped or took}"
    if outcome.figures:
        yield f"        {outcome.figures_in_words}"
    # The checks of a run that broke off fail for that reason alone.
    for problem in [outcome.error] if outcome.error else outcome.problems:
        yield f"        {problem}"
    if outcome.problems:
        yield f"        seed {outcome.scenario.seed}"


def unfinished(scenarios: Sequence[Scenario]) -> list[Outcome]:
    return [Outcome(scenario, "not run", error="the run was interrupted") for scenario in scenarios]


def write_junit(path: Path, outcomes: Sequence[Outcome]) -> None:
    """Write one test case for each scenario, with its seed and figures as properties."""
    counts = Counter(outcome.verdict for outcome in outcomes)
    root = ElementTree.Element("testsuites")
    totals = {"tests": len(outcomes), "failures": counts["failed"], "errors": counts["error"]}
    totals["skipped"] = counts["skipped"]
    suite = ElementTree.SubElement(root, "testsuite", {k: str(v) for k, v in totals.items()}, name="smr hil")
    suite.set("time", f"{sum(outcome.wall_s for outcome in outcomes):.3f}")
    suite.set("timestamp", utc(time.time()))
    for outcome in outcomes:
        case = ElementTree.SubElement(
            suite,
            "testcase",
            classname=outcome.connection,
            name=outcome.scenario.name,
            time=f"{outcome.wall_s:.3f}",
        )
        properties = ElementTree.SubElement(case, "properties")
        ElementTree.SubElement(properties, "property", name="seed", value=str(outcome.scenario.seed))
        for name, value in outcome.figures.items():
            ElementTree.SubElement(properties, "property", name=name, value=f"{value:.6g}")
        if outcome.skipped:
            ElementTree.SubElement(case, "skipped", message=outcome.skipped)
        elif problems := outcome.problems:
            tag = "error" if outcome.error else "failure"
            ElementTree.SubElement(case, tag, message=problems[0]).text = "\n".join(problems)
        log = "\n".join(f"{time_s:9.1f} s  {line}" for time_s, line, _ in outcome.log)
        ElementTree.SubElement(case, "system-out").text = log
    ElementTree.indent(root)
    text = ElementTree.tostring(root, encoding="unicode")
    with replacing(path) as scratch:
        scratch.write_text(f'<?xml version="1.0" encoding="utf-8"?>\n{_NOT_XML.sub("?", text)}\n', "utf-8")


def _conditions(outcome: Outcome) -> str:
    """What is needed to run the scenario again."""
    scenario = outcome.scenario
    start = f"at {scenario.initial}" if scenario.initial else "as it stood"
    start += "".join(f" with {name} {value}" for name, value in scenario.given_parameters.items())
    return (
        f"Seed {scenario.seed}, starting {start} in {scenario.authority} authority, "
        f"for {scenario.duration_s:g} s of plant time ({outcome.connection})."
    )


def _fault_table(scenario: Scenario) -> Grid:
    rows = [
        (
            fault.kind,
            fault.target or "",
            fault.severity,
            fault.onset_s,
            fault.ramp_s,
            fault.duration_s or "to the end",
        )
        for fault in scenario.faults
    ]
    return Grid(("Fault", "Where", "Severity", "Onset, s", "Ramp, s", "Lasts, s"), rows)


def _section(outcome: Outcome, config: Config) -> Section:
    scenario = outcome.scenario
    paragraphs = (scenario.description, _conditions(outcome), outcome.skipped, outcome.error)
    blocks: list[str | Grid | Plot] = [paragraph for paragraph in paragraphs if paragraph]
    if scenario.faults:
        blocks.append(_fault_table(scenario))
    if outcome.checks:
        checks = sorted(outcome.checks, key=lambda check: check.passed)
        rows = [("passed" if check.passed else "FAILED", check.words, check.detail) for check in checks]
        blocks.append(Grid(("Result", "Expected", "Seen"), rows))
    if outcome.figures:
        blocks.append(Grid(list(outcome.figures), [list(outcome.figures.values())]))
    if outcome.trend:
        blocks.append(plot_run(outcome, config))
        blocks.append(
            Grid(("Time, s", "Event"), [(f"{time_s:.1f}", line) for time_s, line, _ in outcome.log])
        )
    return Section(scenario.name, blocks, bool(outcome.problems))


def write_html(path: Path, outcomes: Sequence[Outcome], configs: Sequence[Config]) -> None:
    """Write one page with a summary, and a section for each scenario with its configuration."""
    rows = []
    for outcome in outcomes:
        scenario = outcome.scenario
        remark = outcome.skipped or next(iter(outcome.problems), "")
        rows.append(
            (scenario.name, _verdict(outcome), scenario.seed, outcome.connection, scenario.duration_s, remark)
        )
    overview = Grid(("Scenario", "Result", "Seed", "Connection", "Plant time, s", "First problem"), rows)
    heading = f"{tally(outcomes)}. Finished at {utc(time.time())} with smr-edge {version('smr-edge')}."
    summary = Section("Summary", [heading, overview], any(outcome.problems for outcome in outcomes))
    write_report(path, "Scenario results", [summary, *map(_section, outcomes, configs)])
