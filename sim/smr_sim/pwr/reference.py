"""The shipped configuration of the reference plant, read once."""

from functools import cache

from smr_edge.config.graph import GraphConfig
from smr_edge.config.loading import load_yaml, shipped
from smr_edge.config.plant import PlantConfig
from smr_edge.core.errors import InputError


@cache
def reference_plant() -> PlantConfig:
    return load_yaml(shipped("configs", "plant.yaml"), PlantConfig)


@cache
def reference_graph() -> GraphConfig:
    return load_yaml(shipped("configs", "graph.yaml"), GraphConfig)


def setpoints_at(name: str, graph: GraphConfig | None = None) -> tuple[float, ...]:
    """An operating point's set points, in the plant's order. Those in `graph` outrank the reference ones."""
    graphs = (reference_graph().nodes, graph.nodes if graph else {})
    if not any(name in nodes for nodes in graphs):
        raise InputError(
            f"no operating point is named {name!r}; choose from {', '.join(graphs[1] or graphs[0])}"
        )
    given = {key: value for nodes in graphs if name in nodes for key, value in nodes[name].setpoints.items()}
    names = reference_plant().setpoint_index
    if missing := [key for key in names if key not in given]:
        raise InputError(f"to start the simulator at {name}, its `setpoints` need {', '.join(missing)}")
    return tuple(given[key] for key in names)
