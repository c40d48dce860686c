"""The graph's weights, from running each edge with the real controller."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from smr_edge.config.controller import Config
from smr_edge.config.editing import EditableYaml
from smr_edge.config.graph import GraphConfig
from smr_edge.config.loading import load_yaml
from smr_edge.core.errors import InputError
from smr_sim.pwr.reference import reference_plant
from smr_sim.scenario import Scenario, TimedRequest
from smr_tools.rig.lockstep import Lockstep
from smr_training.parallel import parallel_map

_REST_S = 30.0  # before the request, for the controller to find the plant
_LONGEST_S = 48 * 3600.0


class EdgeMeasurement(NamedTuple):
    """The weights that were measured on one edge, or why there are none."""

    edge: str
    weights: dict[str, float]
    problem: str | None = None


def measure_edge(name: str, config: Config, graph: GraphConfig) -> EdgeMeasurement:
    """Run one edge on the nominal plant, from rest, and measure it as the controller measures costs."""
    edge = graph.edges_by_id[name]
    # The present weights may be wild guesses, so they must not limit the run.
    alone = edge.model_copy(update={"time_limit_s": edge.time_limit_s or _LONGEST_S})
    # The learned stages were trained on the graph as it was, and would object to a new edge.
    changes = {"graph": GraphConfig(nodes=graph.nodes, edges=(alone,)), "classifier": None}
    config = config.model_copy(update=changes)
    request = TimedRequest(at_s=_REST_S, target=edge.target, mode=edge.modes[0])
    scenario = Scenario(name=name, initial=edge.source, duration_s=_REST_S + _LONGEST_S, requests=(request,))
    run = Lockstep(scenario, config)
    outcome = run.run(
        until=lambda decision: (
            any(event.kind == "arrival" for event in decision.events)
            or any(alarm.consequence != "warn" or alarm.priority != "low" for alarm in decision.alarms)
        )
    )
    sequencer = run.controller.supervisor.sequencer
    if sequencer and sequencer.last_measured and not outcome.problems:
        return EdgeMeasurement(
            name, {key: float(f"{value:.4g}") for key, value in sequencer.last_measured[1].items()}
        )
    trouble = [*outcome.problems, *(line for _, line in outcome.log if line.startswith("alarm"))]
    return EdgeMeasurement(
        name, {}, "; ".join(trouble) or "the transition waited on a permissive, or did not arrive"
    )


def measure_edges(
    config: Config, graph: GraphConfig, names: Sequence[str], jobs: int | None
) -> Iterator[EdgeMeasurement]:
    """Measure the named edges in parallel, and give the results in their order."""
    if config.plant.channel_index != reference_plant().channel_index:
        raise InputError(
            "edges are measured in the reference simulator; on your own plant the controller learns them"
        )
    return parallel_map(partial(measure_edge, config=config, graph=graph), names, "Edges", jobs)


def write_weights(source: Path, out: Path, weights: Mapping[str, Mapping[str, float]]) -> None:
    """Write the graph file `source` to `out` with new weights, given by edge id. Its comments stay."""
    edge_ids = load_yaml(source, GraphConfig).edges_by_id
    graph_file = EditableYaml(source)
    for edge_id, edge in zip(edge_ids, graph_file.content["edges"], strict=True):
        for name, weight in weights.get(edge_id, {}).items():
            edge[name] = int(weight) if weight % 1 == 0 else weight
    graph_file.save(out)
