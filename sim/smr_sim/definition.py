"""All that the lab knows of one plant: its plant file, its graph, its safe set points and its model."""

import hashlib
import math
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path

import numpy as np

from smr_edge.config.controller import controller_file, load_config
from smr_edge.config.graph import GraphConfig, Node
from smr_edge.config.loading import load_yaml, locate
from smr_edge.config.plant import PlantConfig
from smr_edge.core.errors import InputError
from smr_edge.core.frame import Floats
from smr_sim.faults import LINK_FAULTS, SENSOR_FAULTS, Fault
from smr_sim.model import MODEL_FILE, ModelConfig, ParameterValues

Values = tuple[float, ...]  # one for each set point, in the plant's order


def ramped(present: Values, goals: Values, rates_per_s: Sequence[float], duration_s: float) -> Values:
    """The set points after they have moved toward their goals for so long."""
    return tuple(
        min(max(goal, value - rate * duration_s), value + rate * duration_s)
        for value, goal, rate in zip(present, goals, rates_per_s, strict=True)
    )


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
        modes = self.modes_of(self.setpoints_at(self.model.starts_at))
        return tuple(
            name
            for name in self.graph.nodes
            if self.modes_of(self.setpoints_at(name)) == modes
            and (name == self.model.starts_at or not self.is_shut_down(self.setpoints_at(name)))
        )

    @property
    def is_built_in(self) -> bool:
        """Whether the model is one of the lab's own."""
        return (self.model.python or "").startswith(f"{__package__}.")

    def digest(self) -> str:
        """Changes with the model file's settings, and with the content of the file that it names."""
        file = self.model.fmu or self.path.parent / (self.model.python or "").rpartition(":")[0]
        settings = self.model.model_dump_json(exclude={"fmu"}).encode()
        return hashlib.sha256(settings + (file.read_bytes() if file.is_file() else b"")).hexdigest()

    def modes_of(self, setpoints: Values) -> list[float]:
        """The discrete set points among these."""
        return [value for value, point in zip(setpoints, self.plant.setpoints, strict=True) if point.discrete]

    def level_of(self, point: str) -> float:
        """Orders operating points by how much of the safety margin their set points use."""
        pairs = zip(self.setpoints_at(point), self.plant.setpoints, strict=True)
        return sum(value * each.increase_sign / (each.high - each.low) for value, each in pairs)

    def rates_per_s(self, ramps: Mapping[str, float]) -> Values:
        """Each set point's rate: that in `ramps`, or else its fastest. A discrete one's is infinite."""
        return tuple(ramps.get(point.name, point.rate_per_s or math.inf) for point in self.plant.setpoints)

    def fallback_from(self, present: Values, fallback: Mapping[str, float]) -> Values:
        """The set points after a run-back or a shutdown. One that is already lower stays where it is."""
        values = []
        for value, point in zip(present, self.plant.setpoints, strict=True):
            safe = fallback.get(point.name, value)
            values.append(value if (safe - value) * point.increase_sign > 0 else safe)
        return tuple(values)

    def is_shut_down(self, setpoints: Sequence[float]) -> bool:
        """Whether these set points are those of the guard's shutdown."""
        index = self.plant.setpoint_index
        return bool(self.shutdown) and all(setpoints[index[n]] == safe for n, safe in self.shutdown.items())

    def nearest_point(self, setpoints: Values) -> str:
        """The operating point whose set points differ least from these, each as a share of its range."""
        points, spans = self._point_table
        return list(self.graph.nodes)[(np.abs(points - setpoints) / spans).sum(axis=1).argmin()]

    @cached_property
    def _point_table(self) -> tuple[Floats, Floats]:
        points = np.array([self.setpoints_at(name) for name in self.graph.nodes])
        return points, np.array([point.high - point.low for point in self.plant.setpoints])

    def setpoints_at(self, point: str) -> Values:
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
    config, reference = load_config(config_path), _shipped_definition()
    plant = config.plant
    simulated = {*reference.plant.channel_index, *reference.plant.setpoint_index}
    if not simulated.issuperset((*plant.channel_index, *plant.setpoint_index)):
        raise InputError(
            f"{path}: no such file. To simulate {plant.name}, name its model there "
            "(see docs/plant-models.md); or let `smr hil --plant URL` use a server of your own"
        )
    return _on_graph(reference, config.graph)


def _on_graph(reference: PlantDefinition, graph: GraphConfig | None) -> PlantDefinition:
    """The reference plant on a user's graph, if that has the point where the model starts."""
    model = reference.model
    if graph is None or model.starts_at not in graph.nodes:
        return reference
    merged = reference.with_points_of(graph).graph.nodes
    graph = GraphConfig(nodes={name: merged[name] for name in graph.nodes}, edges=graph.edges)
    has_start_ups = model.start_ups and graph.nodes.keys() >= set(model.start_ups.points)
    changes = {
        "campaign_points": tuple(name for name in model.campaign_points if name in graph.nodes),
        "start_ups": model.start_ups if has_start_ups else None,
    }
    return replace(reference, graph=graph, model=model.model_copy(update=changes))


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
    for index, name in enumerate(model.start_ups.points if model.start_ups else ()):
        points["start_ups", "points", index] = name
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
