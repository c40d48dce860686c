"""For `smr plan`: how a route would go in each mode, on a typical plant that starts from rest."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from smr_edge.config.controller import Config
from smr_edge.config.graph import WEIGHT_OF_MODE, GraphConfig
from smr_edge.config.schema import Band
from smr_edge.controller.preview import RouteOption, RoutePreview
from smr_edge.core.decision import Mode
from smr_edge.core.errors import InputError
from smr_edge.core.text import aligned
from smr_edge.forecast.lookahead import Trace, WhatIf
from smr_edge.planning.planner import Route
from smr_edge.supervision.dispatch.targets import TargetReader

_SHOWN_TIMES = 10
_SHOWN_CHANNELS = 4


def options(
    config: Config, graph: GraphConfig, start: str, target: str, blocked: Sequence[str]
) -> dict[Mode, RouteOption]:
    """`start` and `target` are operating points or levels."""
    reader, names = TargetReader(config), []
    for text in (start, target):
        if (name := reader.read(text).name) is None:
            raise InputError(f"{text} is an output, which only a running plant can turn into a level")
        names.append(name)
    preview = RoutePreview(config, graph)
    return preview.options(preview.at_rest(names[0], blocked), names[1])


def route_of(option: RouteOption, mode: Mode) -> Route | None:
    if not (option.reaches and option.costs):
        return None
    return Route(option.path, option.edges, option.costs[WEIGHT_OF_MODE[mode]])


def _span(trace: Trace) -> str:
    if np.isnan(trace.values).all():
        return "not forecast"
    passes = (np.less(trace.values, trace.min) | np.greater(trace.values, trace.max)).any()
    note = ", PASSES" if passes else ", in part" if np.isnan(trace.values).any() else ""
    return f"{np.nanmin(trace.lower):.4g} to {np.nanmax(trace.upper):.4g}{note}"


def _limits(trace: Trace) -> str:
    low, high = max(trace.min), min(trace.max)
    if math.isinf(low) and math.isinf(high):
        return ""
    kind = "constraint" if trace.constrained else "alarm limit"
    always_applies = min(trace.min) == low and max(trace.max) == high
    return (
        f"{kind} {Band.model_construct(min=low, max=high)}{'' if always_applies else ' on part of the way'}"
    )


def _comparison(forecasts: Mapping[Mode, WhatIf]) -> str:
    rows = [
        ["", *forecasts, ""],
        [
            "arrives",
            *("never" if f.arrival_s is None else f"in {f.arrival_s:.0f} s" for f in forecasts.values()),
            "",
        ],
        ["held back by", *(forecast.binding or "-" for forecast in forecasts.values()), ""],
    ]
    for traces in zip(*(forecast.channels for forecast in forecasts.values()), strict=True):
        rows.append([traces[0].name, *map(_span, traces), _limits(traces[0])])
    reasons = [
        f"{mode} is slowed: {forecast.reason}" for mode, forecast in forecasts.items() if forecast.reason
    ]
    return "\n".join([aligned(rows), *reasons])


def _trajectory(forecast: WhatIf) -> str:
    traces = forecast.channels[:_SHOWN_CHANNELS]
    rows: list[list[object]] = [["time_s", *forecast.setpoints, *(trace.name for trace in traces)]]
    for at in np.unique(np.linspace(0, len(forecast.times_s) - 1, _SHOWN_TIMES).astype(int)):
        predicted = [
            "outside"
            if math.isnan(trace.values[at])
            else f"{trace.values[at]:.4g} ± {trace.upper[at] - trace.values[at]:.2g}"
            for trace in traces
        ]
        rows.append(
            [
                f"{forecast.times_s[at]:.0f}",
                *(series[at] for series in forecast.setpoints.values()),
                *predicted,
            ]
        )
    return aligned(rows)


def in_words(forecasts: Mapping[Mode, WhatIf], mode: Mode) -> str:
    """All modes side by side, with the span of each channel's 95 % band. Then the trajectory of one mode."""
    text = f"On a typical plant that starts from rest:\n{_comparison(forecasts)}"
    if mode in forecasts and forecasts[mode].channels:
        text += f"\n\nIn {mode} mode:\n{_trajectory(forecasts[mode])}"
    return text
