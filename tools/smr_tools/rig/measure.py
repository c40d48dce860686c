"""The graph's weights, from running each edge with the real controller."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path
from typing import NamedTuple

from smr_edge.config.controller import Config, controller_file
from smr_edge.config.editing import EditableYaml
from smr_edge.config.graph import GraphConfig
from smr_edge.config.loading import load_yaml
from smr_edge.core.decision import Decision
from smr_edge.core.errors import InputError
from smr_sim.definition import PlantDefinition
from smr_sim.isolation import run_isolated
from smr_sim.model import ModelFailure
from smr_sim.scenario import MAX_DURATION_S, Scenario, TimedRequest
from smr_tools.rig.claims import require
from smr_tools.rig.lockstep import Lockstep, check_lockstep
from smr_training.parallel import Progress, parallel_map

_REST_S = 30.0  # before the request, for the controller to find the plant
_LEAST_REST_SCANS = 5
_LONGEST_S = 48 * 3600.0


class EdgeMeasurement(NamedTuple):
    """The weights that were measured on one edge, or why there are none."""

    edge: str
    weights: dict[str, float]
    problem: str | None = None


def measure_edges(
    config: Config,
    definition: PlantDefinition,
    patterns: Sequence[str] = ("*",),
    jobs: int | None = None,
    progress: Progress | None = None,
) -> Iterator[EdgeMeasurement]:
    """Measure the edges of the configuration's graph whose ids match a pattern, in the graph's order."""
    check_lockstep(config, definition)
    edges = config.graph.edges_by_id if config.graph else {}
    if not edges:
        raise InputError("the graph has no edges to measure")
    for pattern in patterns:
        require(pattern, edges, "edge")
    names = [name for name in edges if any(fnmatchcase(name, pattern) for pattern in patterns)]
    task = partial(measure_edge, config=config, definition=definition)
    return parallel_map(task, names, "Edges", jobs, progress=progress)


def measure_edge(name: str, config: Config, definition: PlantDefinition) -> EdgeMeasurement:
    """Run one edge on the nominal plant, from rest, and measure it as the controller measures costs."""
    try:
        return run_isolated(definition, _measure_edge, name, config, definition)
    except ModelFailure as failure:
        return EdgeMeasurement(name, {}, str(failure))


def _is_over(decision: Decision) -> bool:
    has_arrived = any(event.kind == "arrival" for event in decision.events)
    return has_arrived or any(a.consequence != "warn" or a.priority != "low" for a in decision.alarms)


def _measure_edge(name: str, config: Config, definition: PlantDefinition) -> EdgeMeasurement:
    assert config.graph  # it has this edge
    edge, nodes = config.graph.edges_by_id[name], config.graph.nodes
    longest_s = min(_LONGEST_S * max(definition.model.time_scale, 1), MAX_DURATION_S / 2)
    # The present weights may be wild guesses, so they must not limit the run.
    alone = edge.model_copy(update={"time_limit_s": edge.time_limit_s or longest_s})
    # The learned stages were trained on the graph as it was, and would object to a new edge.
    # Dispatch would object to a graph in which no edge ramps its set point.
    graph = GraphConfig(nodes=nodes, edges=(alone,))
    config = config.model_copy(update={"graph": graph, "classifier": None, "dispatch": None})
    rest_s = max(_REST_S, _LEAST_REST_SCANS * config.period_s)
    request = TimedRequest(at_s=rest_s, target=edge.target, mode=edge.modes[0])
    scenario = Scenario(name=name, initial=edge.source, duration_s=rest_s + longest_s, requests=(request,))
    run = Lockstep(scenario, config, definition)
    with closing(run.player.plant):
        outcome = run.run(until=_is_over)
    sequencer = run.controller.supervisor.sequencer
    if sequencer and sequencer.last_measured and not outcome.problems:
        weights = sequencer.last_measured[1]
        return EdgeMeasurement(name, {key: float(f"{value:.4g}") for key, value in weights.items()})
    last = run.player.judge.latest
    alarms = last.view.alarms if last and last.view else {}
    trouble = [*outcome.problems, *(f"alarm {alarm}: {message}" for alarm, message in alarms.items())]
    problem = "; ".join(trouble) or "the transition waited on a permissive, or did not arrive"
    return EdgeMeasurement(name, {}, problem)


def graph_file(config_path: Path | None) -> Path:
    """The file that a controller file names as its graph."""
    path = controller_file(config_path)
    named = EditableYaml(path).content.get("graph")
    if not isinstance(named, str):
        raise InputError(f"{path}: its graph is not a file of its own, so new weights cannot be written")
    return path.parent / named


def write_weights(source: Path, out: Path, weights: Mapping[str, Mapping[str, float]]) -> None:
    """Write the graph file `source` to `out` with new weights, given by edge id. Its comments stay."""
    edge_ids = load_yaml(source, GraphConfig).edges_by_id
    editable = EditableYaml(source)
    for edge_id, edge in zip(edge_ids, editable.content["edges"], strict=True):
        for name, weight in weights.get(edge_id, {}).items():
            edge[name] = int(weight) if weight % 1 == 0 else weight
    editable.save(out)
