from pathlib import Path
from typing import Annotated

import typer

from smr_tools.commands._options import SchedulerOption, SimulatedConfigOption


def command(
    graph: Annotated[Path | None, typer.Argument(help="A graph file; that of --config if none.")] = None,
    out: Annotated[Path | None, typer.Option(help="Write the graph here, with its new weights.")] = None,
    edge: Annotated[
        list[str] | None, typer.Option(help="Measure only the edges that match, such as 'a>*'.")
    ] = None,
    config: SimulatedConfigOption = None,
    jobs: Annotated[int | None, typer.Option(min=1, help="Runs at once; one a core if none.")] = None,
    scheduler: SchedulerOption = None,
) -> None:
    """Measure a graph's weights by running each edge in the simulator."""
    from smr_edge.config.controller import load_config
    from smr_edge.config.graph import GraphConfig
    from smr_edge.config.loading import load_yaml
    from smr_edge.core.errors import OperationError
    from smr_sim.definition import load_definition
    from smr_tools.rig import measure
    from smr_training.parallel import on_cluster

    settings = load_config(config)
    if graph:
        load_yaml(graph, GraphConfig)  # so that a slip in it is reported with its line
        settings = load_config(config, {"graph": str(graph.absolute())})
    source = (graph or measure.graph_file(config)) if out else None
    width = max(map(len, settings.graph.edges_by_id if settings.graph else ()), default=0)
    weights, failed = {}, 0
    with on_cluster(scheduler):
        for measured in measure.measure_edges(settings, load_definition(config), edge or ("*",), jobs):
            found = "".join(f"  {key} {value:<8g}" for key, value in measured.weights.items())
            print(f"{measured.edge:{width}}{found or f'  FAILED: {measured.problem}'}", flush=True)
            if measured.problem:
                failed += 1
            else:
                weights[measured.edge] = measured.weights
    if source and out and weights:
        measure.write_weights(source, out, weights)
        print(f"{out}: the weights of {len(weights)} edges are written")
    if failed:
        raise OperationError(f"{failed} edges could not be measured, and keep their weights")
