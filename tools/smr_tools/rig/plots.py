"""The plot of one run in the rig's report: true values, margins and the controller's state over time."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import get_args

from matplotlib.axes import Axes

from smr_edge.config.controller import Config
from smr_edge.config.schema import Band
from smr_edge.core.decision import Phase
from smr_edge.core.findings import Margin
from smr_tools.rig.claims import truth_named
from smr_tools.rig.judge import Outcome
from smr_tools.rig.sample import Sample
from smr_training.report import Plot, new_figure

_MOST_TRUE_VALUES = 8
_MOST_FOLLOWERS = 4
_HOURS_FROM_S = 7200.0  # a longer run has its axis in hours
_STATES = ("stopped", *get_args(Phase))
_BLUE, _ORANGE, _RED, _GREY = "#1f4e79", "#c77700", "#b3261e", "#888888"
_CAPTION = (
    "The plant's true values, the margins that were judged or exceeded, and the controller's state. "
    "Dotted lines: faults in red, requests and actions in grey."
)


def _followers(config: Config) -> dict[str, str]:
    """For each ramped set point, the channel that follows it, as a map from channel to set point.

    The follower is taken to be the channel of the same unit that most arrival bands name.
    """
    nodes = config.graph.nodes.values() if config.graph else ()
    arrivals = Counter(name for node in nodes for name in node.arrive)
    channels = sorted(config.plant.channels, key=lambda channel: -arrivals[channel.name])
    followers: dict[str, str] = {}
    for point in config.plant.setpoints:
        alike = (c.name for c in channels if c.unit == point.unit and c.name not in followers)
        if not point.discrete:
            followers[next(alike, point.name)] = point.name
    return followers


def _broken_limits(outcome: Outcome) -> dict[str, Band]:
    broken = {}
    for name, band in outcome.limits.items():
        values = (sample.truth.get(name, math.nan) for sample in outcome.trend)
        if any(value < band.min or value > band.max for value in values):
            broken[name] = band
    return broken


def _true_values_to_plot(outcome: Outcome, followers: dict[str, str]) -> list[str]:
    """What the set points move, then what broke a limit, then whatever else the scenario names."""
    scenario = outcome.scenario
    named = [*_broken_limits(outcome), *(name for claim in scenario.expect for name in truth_named(claim))]
    named += [*scenario.limits, *(fault.target for fault in scenario.faults if fault.target)]
    names = [*followers][:_MOST_FOLLOWERS] + [name for name in named if name not in followers.values()]
    return [name for name in dict.fromkeys(names) if name in outcome.trend[0].truth][:_MOST_TRUE_VALUES]


def margins_to_plot(outcome: Outcome) -> list[str]:
    """The margins that the scenario judges, and those that were exceeded at some time."""
    margins = [margin for sample in outcome.trend if sample.view for margin in sample.view.margins]
    judged = {claim.margin.name for claim in outcome.scenario.expect if claim.margin}
    wanted = (margin.name for margin in margins if margin.name in judged or margin.status == "exceeded")
    return list(dict.fromkeys(wanted))


def _margin_in(sample: Sample, name: str) -> Margin | None:
    margins = sample.view.margins if sample.view else ()
    return next((margin for margin in margins if margin.name == name), None)


def _draw_true_value(panel: Axes, times: Sequence[float], outcome: Outcome, name: str, demand: str) -> None:
    panel.plot(times, [sample.truth[name] for sample in outcome.trend], color=_BLUE, label=name)
    if demand != name:
        panel.plot(times, [sample.truth[demand] for sample in outcome.trend], "--", color=_GREY, label=demand)
    if band := _broken_limits(outcome).get(name):
        for limit in filter(math.isfinite, (band.min, band.max)):
            panel.axhline(limit, color=_RED, linewidth=1, label=f"limit, {limit:g}")


def _draw_margin(panel: Axes, times: Sequence[float], outcome: Outcome, name: str) -> None:
    margins = [_margin_in(sample, name) for sample in outcome.trend]
    first = next(margin for margin in margins if margin)
    bounds = [margin.bound if margin else math.nan for margin in margins]
    estimates = [margin.estimate if margin else math.nan for margin in margins]
    panel.plot(times, bounds, color=_ORANGE, label=f"{name}: bound")
    panel.plot(times, estimates, "--", color=_GREY, label="estimate")
    panel.axhline(first.limit, color=_RED, linewidth=1, label=f"limit, {first.limit:g} {first.unit}".strip())
    claims = [claim.margin for claim in outcome.scenario.expect if claim.margin and claim.margin.name == name]
    for true_name in sorted({other for claim in claims for other in (claim.above, claim.below) if other}):
        panel.plot(times, [sample.truth[true_name] for sample in outcome.trend], color=_BLUE, label=true_name)


def plot_run(outcome: Outcome, config: Config) -> Plot:
    """One panel for each true value and margin, and one for the state, on a shared time axis."""
    scenario, followers = outcome.scenario, _followers(config)
    names, margins = _true_values_to_plot(outcome, followers), margins_to_plot(outcome)
    unit, unit_s = ("h", 3600.0) if scenario.duration_s > _HOURS_FROM_S else ("s", 1.0)
    times = [sample.time_s / unit_s for sample in outcome.trend]
    count = len(names) + len(margins)
    figure = new_figure(9.0, 1.1 * count + 1.6)
    *panels, state_panel = figure.subplots(count + 1, sharex=True, squeeze=False)[:, 0]

    for panel, name in zip(panels[: len(names)], names, strict=True):
        _draw_true_value(panel, times, outcome, name, followers.get(name, name))
    for panel, name in zip(panels[len(names) :], margins, strict=True):
        _draw_margin(panel, times, outcome, name)
    for panel in panels:
        panel.ticklabel_format(axis="y", useOffset=False)
        panel.legend(loc="center left", bbox_to_anchor=(1, 0.5), frameon=False)

    levels = [_STATES.index(sample.view.state if sample.view else "stopped") for sample in outcome.trend]
    state_panel.step(times, levels, where="post", color="#222")
    state_panel.set(yticks=range(len(_STATES)), yticklabels=_STATES, xlabel=f"plant time, {unit}")
    state_panel.tick_params(axis="y", labelsize=7)

    marks = [(fault.onset_s, _RED) for fault in scenario.faults]
    marks += [(request.at_s, _GREY) for request in scenario.requests]
    marks += [(action.at_s, _GREY) for action in scenario.actions]
    for panel in (*panels, state_panel):
        for time_s, colour in marks:
            panel.axvline(time_s / unit_s, color=colour, linestyle=":", linewidth=1)
    return Plot.of(figure, _CAPTION)
