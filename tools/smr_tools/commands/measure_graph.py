from pathlib import Path
from typing import Annotated

import typer


def command(
    graph: Annotated[Path | None, typer.Argument(help="A graph file; that of --config if none.")] = None,
    out: Annotated[Path | None, typer.Option(help="Write the graph here, with its new weights.")] = None,
    edge: Annotated[
        list[str] | None, typer.Option(help="Measure only the edges that match, such as 'a>*'.")
    ] = None,
    config: Annotated[
        Path | None, typer.Option(help="The controller's file; the reference one if none.")
    ] = None,
    jobs: Annotated[int | None, typer.Option(min=1, help="Runs at once; one a core if none.")] = None,
) -> None:
    """Measure a graph's weights by running each edge in the simulator."""
    from fnmatch import fnmatchcase

    from smr_edge.config.controller import load_config
    from smr_edge.config.graph import GraphConfig
    from smr_edge.config.loading import load_yaml, shipped
    from smr_edge.core.errors import InputError, OperationError
    from smr_tools.rig import measure
    from smr_tools.rig.claims import require

    if config and out and not graph:
        raise InputError("with --config and --out, name the graph's file too")
    path = (graph or shipped("configs", "graph.yaml")).absolute()
    edges_graph = load_config(config).graph if config and not graph else load_yaml(path, GraphConfig)
    if edges_graph is None:
        raise InputError(f"{config}: has no graph; name a graph file")
    settings, edges = load_config(config, {"graph": str(path)} if graph else None), edges_graph.edges_by_id
    for pattern in edge or ("*",):
        require(pattern, edges, "edge")
    names = [name for name in edges if any(fnmatchcase(name, pattern) for pattern in edge or ("*",))]
    width, weights = max(map(len, names)), {}
    for measured in measure.measure_edges(settings, edges_graph, names, jobs):
        found = "".join(f"  {key} {value:<8g}" for key, value in measured.weights.items())
        print(f"{measured.edge:{width}}{found or f'  FAILED: {measured.problem}'}", flush=True)
        if not measured.problem:
            weights[measured.edge] = measured.weights
    if out and weights:
        measure.write_weights(path, out, weights)
        print(f"{out}: the weights of {len(weights)} edges are written")
    if len(weights) < len(names):
        raise OperationError(
            f"{len(names) - len(weights)} edges could not be measured, and keep their weights"
        )
