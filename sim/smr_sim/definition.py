"""All that the lab knows of one plant: its plant file, its graph, its safe set points and its model."""

import zlib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path

import numpy as np

from smr_edge.config.controller import controller_file, load_config
from smr_edge.config.graph import GraphConfig, Node
from smr_edge.config.loading import load_yaml, locate
from smr_edge.config.plant import PlantConfig
from smr_edge.core.errors import InputError
from smr_sim.faults import LINK_FAULTS, SENSOR_FAULTS, Fault
from smr_sim.model import MODEL_FILE, ModelConfig, ParameterValues

NORMAL = "normal"  # the condition of a point to which the graph gives none


@dataclass(frozen=True)
class PlantDefinition:
    """A plant as its files describe it. It holds no running model, so it can be sent to other processes."""

    path: Path  # of the model file
    model: ModelConfig
    plant: PlantConfig
    graph: GraphConfig
    run_back: Mapping[str, float]  # the guard's set points
    shutdown: Mapping[str, float]

    @property
    def input_names(self) -> tuple[str, ...]:
        """What the model is given at each step."""
        reset = (self.model.reset,) if self.model.reset else ()
        return (*self.plant.setpoint_index, *self.model.fault_inputs, *reset)

    @property
    def output_names(self) -> tuple[str, ...]:
        """What the model must answer with. It may add hidden values."""
        model = self.model
        named = [name for name in (model.tripped, model.delivers) if name]
        return tuple(dict.fromkeys((*self.plant.channel_index, *named)))

    @cached_property
    def running_points(self) -> tuple[str, ...]:
        """The points that have the same discrete set points as `starts_at`, such as being on the grid.

        Random runs turn between these in mid-ramp, and have their accidents at them.
        """
        start = self.setpoints_at(self.model.starts_at)
        modes = [index for index, point in enumerate(self.plant.setpoints) if point.discrete]
        return tuple(
            name
            for name in self.graph.nodes
            if all(self.setpoints_at(name)[index] == start[index] for index in modes)
            and (name == self.model.starts_at or not self.is_shut_down(self.setpoints_at(name)))
        )

    def is_shut_down(self, setpoints: tuple[float, ...]) -> bool:
        """Whether these set points are those of the guard's shutdown."""
        index = self.plant.setpoint_index
        return bool(self.shutdown) and all(setpoints[index[n]] == safe for n, safe in self.shutdown.items())

    def setpoints_at(self, point: str) -> tuple[float, ...]:
        """An operating point's set points in the plant's order. Those it lacks are as at `starts_at`."""
        nodes = self.graph.nodes
        if point not in nodes:
            raise InputError(f"no operating point is named {point!r}; choose from {', '.join(nodes)}")
        given = nodes[self.model.starts_at].setpoints | nodes[point].setpoints
        return tuple(given[name] for name in self.plant.setpoint_index)

    def with_points_of(self, graph: GraphConfig | None) -> "PlantDefinition":
        """The same plant, which can also start at the points of another graph. Their set points win."""
        if graph is None or graph == self.graph:
            return self
        nodes = dict(self.graph.nodes)
        for name, node in graph.nodes.items():
            known = nodes.get(name, Node()).setpoints
            nodes[name] = node.model_copy(update={"setpoints": known | node.setpoints})
        return replace(self, graph=GraphConfig(nodes=nodes, edges=self.graph.edges))

    def check_fault(self, fault: Fault) -> None:
        """Raise an InputError unless this plant can have this fault."""
        if fault.kind in SENSOR_FAULTS:
            if fault.target not in self.plant.channel_index:
                raise InputError(f"{fault.kind}: there is no channel named {fault.target!r}")
        elif declared := self.model.faults.get(fault.kind):
            if declared.targets and fault.target not in declared.targets:
                raise InputError(f"{fault.kind}: target must be one of {', '.join(declared.targets)}")
            if fault.target and not declared.targets:
                raise InputError(f"{fault.kind} takes no target")
        elif fault.kind not in LINK_FAULTS:
            kinds = ", ".join((*self.model.faults, *SENSOR_FAULTS, *LINK_FAULTS))
            raise InputError(f"no fault is named {fault.kind!r}; choose from {kinds}")

    def parameters_for(self, seed: int, given: ParameterValues) -> dict[str, float | str]:
        """The model's parameters: those that are given, and the rest as the seed draws them."""
        declared = self.model.parameters
        for name, value in given.items():
            if name not in declared:
                raise InputError(
                    f"parameters: {self.path} declares no {name!r}; it has {', '.join(declared) or 'none'}"
                )
            if not declared[name].allows(value):
                wanted = " or ".join(declared[name].choices) or f"a number, {declared[name].allowed}"
                raise InputError(f"parameters: {name} must be {wanted}, not {value!r}")
        values: dict[str, float | str] = {}
        for name, parameter in declared.items():
            if parameter.choices:
                values[name] = parameter.choices[0]
            elif parameter.value is not None and (seed == 0 or parameter.min is None):
                values[name] = parameter.value
            elif parameter.min is not None and parameter.max is not None:
                # Each has its own stream, so that adding a parameter leaves the others as they were.
                share = np.random.default_rng([seed, 8, zlib.crc32(name.encode())]).random() if seed else 0.5
                values[name] = parameter.min + share * (parameter.max - parameter.min)
        return values | dict(given)


def load_definition(config_path: Path | None = None) -> PlantDefinition:
    """The plant of a controller file or its folder, whose model is named by the `model.yaml` beside it.

    With no path it is the reference plant. So it is for a folder with no model file whose channels and set
    points are all the reference plant's.
    """
    if config_path is None:
        return _shipped_definition()
    path = controller_file(config_path).with_name(MODEL_FILE)
    if path.exists():
        return _read_definition(config_path, path)
    plant, reference = load_config(config_path).plant, _shipped_definition()
    simulated = {*reference.plant.channel_index, *reference.plant.setpoint_index}
    if not simulated.issuperset((*plant.channel_index, *plant.setpoint_index)):
        raise InputError(
            f"{path}: no such file. To simulate {plant.name}, name its model there (see docs/own-plant.md); "
            "or let `smr hil --plant URL` use a server of your own"
        )
    return reference


@cache
def _shipped_definition() -> PlantDefinition:
    return _read_definition(None, controller_file(None).with_name(MODEL_FILE))


def _read_definition(config_path: Path | None, path: Path) -> PlantDefinition:
    config, model = load_config(config_path), load_yaml(path, ModelConfig)
    graph = config.graph
    if graph is None:
        raise InputError(f"{controller_file(config_path)}: to simulate the plant it needs a `graph`")
    points: dict[tuple[int | str, ...], str] = {("starts_at",): model.starts_at}
    points |= {("campaign_points", index): name for index, name in enumerate(model.campaign_points)}
    for place, name in points.items():
        if name not in graph.nodes:
            raise InputError(
                f"{locate(path, place)}: the graph has no point {name!r}; it has {', '.join(graph.nodes)}"
            )
    if missing := config.plant.setpoint_index.keys() - graph.nodes[model.starts_at].setpoints.keys():
        raise InputError(
            f"{locate(path, ('starts_at',))}: to start the model at {model.starts_at}, "
            f"its `setpoints` in the graph need {', '.join(sorted(missing))}"
        )
    definition = PlantDefinition(
        path, model, config.plant, graph, config.guard.run_back, config.guard.shutdown
    )
    names = definition.input_names
    if twice := [name for name in names if names.count(name) > 1]:
        raise InputError(f"{path}: {twice[0]!r} names two of the model's inputs")
    return definition
