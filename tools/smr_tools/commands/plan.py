"""`smr plan`: find a route through a graph."""

from pathlib import Path
from typing import Annotated, Literal

import typer


def command(
    start: Annotated[str, typer.Option("--from", help="The operating point or level to leave.")],
    target: Annotated[str, typer.Option("--to", help="The operating point or level to reach.")],
    graph: Annotated[
        Path | None,
        typer.Argument(help="A graph file or a configuration's folder; the reference plant's if none."),
    ] = None,
    mode: Annotated[
        Literal["economic", "maneuver", "stable"], typer.Option(help="Least energy, time or overshoot.")
    ] = "economic",
    block: Annotated[list[str] | None, typer.Option(help="An edge to avoid, such as 'a>b:fast'.")] = None,
    algorithm: Annotated[
        Literal["exact", "paper"], typer.Option(help="'paper' is a baseline that may miss the best route.")
    ] = "exact",
    as_json: Annotated[bool, typer.Option("--json", help="Print the answer as JSON.")] = False,
) -> None:
    """Find the cheapest route between two operating points, and how it would go, without a plant."""
    import json

    from smr_edge.api.status import plain
    from smr_edge.config.graph import WEIGHT_OF_MODE, GraphConfig
    from smr_edge.config.loading import load_yaml, shipped
    from smr_edge.core.errors import InputError, OperationError
    from smr_edge.core.text import aligned
    from smr_edge.planning.planner import Planner
    from smr_tools import route_forecast

    path, config = graph or shipped("configs"), None
    if path.is_dir():
        from smr_edge.config.controller import load_config

        config = load_config(path, {"supervision": {"planner": algorithm}})
    loaded = config.graph if config else load_yaml(path, GraphConfig)
    if loaded is None:
        raise InputError(f"{path}: its controller file names no graph")
    planner = Planner(loaded, algorithm)
    # With levels the controller avoids detours, so its own route is shown.
    with_levels = config is not None and (config.dispatch or not {start, target} <= loaded.nodes.keys())
    try:
        for edge in block or ():
            planner.block(edge)
        options = route_forecast.options(config, loaded, start, target, block or ()) if config else {}
        route = (
            route_forecast.route_of(options[mode], mode)
            if with_levels
            else planner.route(start, target, mode)
        )
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    if route is None:
        verdict = "is unreachable" if algorithm == "exact" else "was not reached by the paper's algorithm"
        raise OperationError(
            f"no route: {target} {verdict} from {start}" + (" with those blocks" if block else "")
        )
    forecasts = {
        each: option.forecast for each, option in options.items() if option.reaches and option.forecast
    }
    if as_json:
        answer = {"path": route.nodes, "edges": route.edges, "mode": mode, "cost": route.cost}
        print(json.dumps(answer | ({"forecasts": plain(forecasts)} if forecasts else {})))
        return
    print(" -> ".join(route.nodes))
    print(f"{mode}: least {WEIGHT_OF_MODE[mode]}, cost {route.cost:.10g}")
    if route.edges:
        shares = options[mode].shares if with_levels else [1.0] * len(route.edges)
        weights = [
            [share * planner.weight(edge, each) for each in WEIGHT_OF_MODE]
            for edge, share in zip(route.edges, shares, strict=True)
        ]
        weights.append([sum(column) for column in zip(*weights, strict=True)])
        named = zip((*route.edges, "total"), weights, strict=True)
        rows = [(name, *(f"{weight:.6g}" for weight in row)) for name, row in named]
        print(f"\n{aligned([('edge', *WEIGHT_OF_MODE.values()), *rows])}")
    if forecasts:
        print(f"\n{route_forecast.in_words(forecasts, mode)}")
