"""The results as JUnit XML and as one HTML page."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import get_args
from xml.etree import ElementTree

from smr_edge.config.controller import Config
from smr_edge.core.decision import Phase
from smr_edge.core.files import replacing
from smr_sim.scenario import Scenario
from smr_tools.rig.claims import truth_named
from smr_tools.rig.judge import Outcome
from smr_training.report import Grid, Plot, Section, new_figure, write_report

_MOST_PANELS = 8
_STANDING_PANELS = 4
_STATES = ("stopped", *get_args(Phase))
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def tally(outcomes: Sequence[Outcome]) -> str:
    counts = Counter(outcome.verdict for outcome in outcomes)
    return ", ".join(
        f"{counts[name]} {name}" for name in ("passed", "failed", "error", "skipped") if counts[name]
    )


def lines(outcome: Outcome, width: int) -> Iterator[str]:
    verdict = outcome.verdict.upper() if outcome.problems else outcome.verdict
    took = f"{len(outcome.checks):2} checks, {outcome.scenario.duration_s:.0f} s in {outcome.wall_s:.1f} s"
    yield f"{verdict:8}{outcome.scenario.name:{width}}  {outcome.skipped or took}"
    if outcome.figures:
        yield f"        {outcome.figures_in_words}"
    yield from (f"        {problem}" for problem in outcome.problems[: 1 if outcome.error else None])


def unfinished(scenarios: Sequence[Scenario]) -> list[Outcome]:
    return [Outcome(scenario, "not run", error="the run was interrupted") for scenario in scenarios]


def write_junit(path: Path, outcomes: Sequence[Outcome]) -> None:
    counts = Counter(outcome.verdict for outcome in outcomes)
    root = ElementTree.Element("testsuites")
    totals = {"tests": len(outcomes), "failures": counts["failed"], "errors": counts["error"]}
    totals["skipped"] = counts["skipped"]
    suite = ElementTree.SubElement(root, "testsuite", {k: str(v) for k, v in totals.items()}, name="smr hil")
    suite.set("time", f"{sum(outcome.wall_s for outcome in outcomes):.3f}")
    for outcome in outcomes:
        case = ElementTree.SubElement(
            suite, "testcase", classname=outcome.way, name=outcome.scenario.name, time=f"{outcome.wall_s:.3f}"
        )
        if outcome.figures:
            properties = ElementTree.SubElement(case, "properties")
            for name, value in outcome.figures.items():
                ElementTree.SubElement(properties, "property", name=name, value=f"{value:.6g}")
        if outcome.skipped:
            ElementTree.SubElement(case, "skipped", message=outcome.skipped)
        elif problems := outcome.problems:
            tag = "error" if outcome.error else "failure"
            ElementTree.SubElement(case, tag, message=problems[0]).text = "\n".join(problems)
        log = "\n".join(f"{time_s:9.1f} s  {line}" for time_s, line in outcome.log)
        ElementTree.SubElement(case, "system-out").text = log
    ElementTree.indent(root)
    text = ElementTree.tostring(root, encoding="unicode")
    with replacing(path) as scratch:
        scratch.write_text(f'<?xml version="1.0" encoding="utf-8"?>\n{_NOT_XML.sub("?", text)}\n', "utf-8")


def _followers(config: Config) -> dict[str, str]:
    """Each ramped set point, by the channel of its unit that most arrivals depend on."""
    nodes = config.graph.nodes.values() if config.graph else ()
    arrivals = Counter(name for node in nodes for name in node.arrive)
    channels = sorted(config.plant.channels, key=lambda channel: -arrivals[channel.name])
    followers: dict[str, str] = {}
    for point in config.plant.setpoints:
        alike = (c.name for c in channels if c.unit == point.unit and c.name not in followers)
        if not point.discrete:
            followers[next(alike, point.name)] = point.name
    return followers


def _trended(outcome: Outcome, config: Config) -> list[str]:
    """What the set points move, then whatever else the scenario names."""
    scenario, followers = outcome.scenario, _followers(config)
    named = [name for claim in scenario.expect for name in truth_named(claim)]
    named += [*scenario.limits, *(fault.target for fault in scenario.faults if fault.target)]
    names = [*followers][:_STANDING_PANELS] + [name for name in named if name not in followers.values()]
    return [name for name in dict.fromkeys(names) if name in outcome.trend[0].truth][:_MOST_PANELS]


def _trend(outcome: Outcome, config: Config) -> Plot:
    scenario, samples, names = outcome.scenario, outcome.trend, _trended(outcome, config)
    unit, unit_s = ("h", 3600.0) if scenario.duration_s > 7200 else ("s", 1.0)
    times = [sample.time_s / unit_s for sample in samples]
    figure = new_figure(9.0, 1.1 * len(names) + 1.6)
    *panels, states = figure.subplots(len(names) + 1, sharex=True, squeeze=False)[:, 0]
    followers = _followers(config)
    for panel, name in zip(panels, names, strict=True):
        panel.plot(times, [sample.truth[name] for sample in samples], color="#1f4e79", label=name)
        if (demand := followers.get(name, name)) != name:
            panel.plot(times, [sample.truth[demand] for sample in samples], "--", color="#888", label=demand)
        for margin in {
            c.margin.name for c in scenario.expect if c.margin and name in (c.margin.above, c.margin.below)
        }:
            bounds = [
                {m.name: m.bound for m in s.view.margins}.get(margin) if s.view else None for s in samples
            ]
            panel.plot(times, bounds, color="#c77700", label=f"bound of {margin}")
        panel.ticklabel_format(axis="y", useOffset=False)
        panel.legend(loc="center left", bbox_to_anchor=(1, 0.5), frameon=False)
    levels = [_STATES.index(sample.view.state if sample.view else "stopped") for sample in samples]
    states.step(times, levels, where="post", color="#222")
    states.set(yticks=range(len(_STATES)), yticklabels=_STATES, xlabel=f"plant time, {unit}")
    states.tick_params(axis="y", labelsize=7)
    marks = [(fault.onset_s, "#b3261e") for fault in scenario.faults]
    marks += [(request.at_s, "#888") for request in scenario.requests]
    marks += [(action.at_s, "#888") for action in scenario.actions]
    for panel in (*panels, states):
        for time_s, colour in marks:
            panel.axvline(time_s / unit_s, color=colour, linestyle=":", linewidth=1)
    caption = (
        "The plant and the controller's state. Dotted lines: faults in red, requests and actions in grey."
    )
    return Plot.of(figure, caption)


def _section(outcome: Outcome, config: Config) -> Section:
    scenario = outcome.scenario
    blocks: list[str | Grid | Plot] = [*filter(None, (scenario.description, outcome.skipped, outcome.error))]
    if outcome.checks:
        checks = sorted(outcome.checks, key=lambda check: check.passed)
        rows = [("passed" if check.passed else "FAILED", check.words, check.detail) for check in checks]
        blocks.append(Grid(("Result", "Check", "Seen"), rows))
    if outcome.figures:
        blocks.append(Grid(list(outcome.figures), [list(outcome.figures.values())]))
    if outcome.trend:
        blocks.append(_trend(outcome, config))
        blocks.append(Grid(("Time, s", "Event"), [(f"{time_s:.1f}", line) for time_s, line in outcome.log]))
    return Section(scenario.name, blocks, bool(outcome.problems))


def write_html(path: Path, outcomes: Sequence[Outcome], configs: Sequence[Config]) -> None:
    rows = [
        (o.scenario.name, o.verdict.upper() if o.problems else o.verdict, o.way, o.scenario.duration_s, why)
        for o in outcomes
        for why in [o.skipped or next(iter(o.problems), "")]
    ]
    overview = Grid(("Scenario", "Result", "Way", "Plant time, s", "First problem"), rows)
    summary = Section("Summary", [tally(outcomes), overview], any(outcome.problems for outcome in outcomes))
    write_report(path, "Scenario results", [summary, *map(_section, outcomes, configs)])
