"""Any `PlantModel` as a simulated plant."""

import math
import weakref
from collections.abc import Callable, Mapping
from operator import itemgetter
from typing import Self

import numpy as np

from smr_edge.core.errors import InputError, OperationError
from smr_edge.core.frame import Floats
from smr_edge.planning.planner import Planner
from smr_sim import instruments
from smr_sim.definition import NORMAL, PlantDefinition
from smr_sim.faults import Fault
from smr_sim.loading import create_model, describe_exception
from smr_sim.model import ModelFailure, ParameterValues, PlantModel
from smr_sim.simulated import SimulatedPlant

TRIP_CAUSE = "its own protection"


class ModelPlant(SimulatedPlant):
    """Steps a model, checks each of its answers, and puts the lab's instruments and PLC around it."""

    def __init__(self, definition: PlantDefinition, model: PlantModel, seed: int, step_s: float) -> None:
        """The plant stands at `starts_at`, and has no readings until `settle_at` has run."""
        config = definition.model
        setpoints = definition.setpoints_at(config.starts_at)
        super().__init__(definition, setpoints, instruments.calibrated_table(definition.plant, seed), step_s)
        self._model = model
        self._close = weakref.finalize(self, getattr(model, "close", lambda: None))
        self._noise_key = instruments.noise_key(seed)
        self._time_s = self._delivered = 0.0
        self._bound_for: str | None = None  # the initial point, until time 0
        self._inputs = dict.fromkeys(definition.input_names, 0.0)
        self._outputs: Mapping[str, float] = {}
        self._given_setpoints: tuple[float, ...] = ()
        self._model_faults: list[Fault] = []
        self._accident: str | None = None
        self._tripped = False
        # The channels come first. The repeated name makes the answer a tuple even for a single output.
        self._required: Callable[[Mapping[str, float]], tuple[float, ...]] = itemgetter(
            *definition.output_names, definition.output_names[0]
        )
        self._sensed = self._instruments[instruments.SENSED]
        nodes = definition.graph.nodes
        self._conditions = [node.condition or NORMAL for node in nodes.values()]
        self._node_setpoints = np.array([definition.setpoints_at(name) for name in nodes])
        self._spans = np.array([point.high - point.low for point in self.config.setpoints])
        self._condition_at: tuple[tuple[float, ...] | None, str] = (None, NORMAL)
        self.labels = tuple(dict.fromkeys((*self._conditions, *config.accidents)))

    @classmethod
    def build(
        cls, definition: PlantDefinition, initial: str, seed: int, parameters: ParameterValues, step_s: float
    ) -> Self:
        plant = cls(definition, create_model(definition, parameters), seed, step_s)
        plant.settle_at(initial)
        return plant

    def settle_at(self, initial: str) -> None:
        """Take the graph's quickest route to `initial` at the permitted rates, rest, and call that time 0."""
        definition, self._bound_for = self.definition, initial
        definition.setpoints_at(initial)  # refuses a name that the graph lacks
        planner = Planner(definition.graph)
        route = planner.route(definition.model.starts_at, initial, "maneuver")
        for edge in [planner.edges[name] for name in route.edges] if route else ():
            self._move_to(edge.target, edge.ramps)
            self.advance(definition.graph.nodes[edge.target].settle_s)
        self._move_to(initial, {})  # straight there, if no route leads there
        self.advance(max(definition.model.settle_s, self._step_s))
        if self._tripped:
            raise ModelFailure(f"{self._source}: the plant tripped on its way to {initial}, before time 0")
        self._time_s, self._delivered, self._bound_for = 0.0, 0.0, None
        self.advance(0.0)

    def _move_to(self, point: str, ramps: Mapping[str, float]) -> None:
        goals = self.definition.setpoints_at(point)
        rates = [ramps.get(point.name, point.rate_per_s or math.inf) for point in self.config.setpoints]
        while self._plc.setpoints != goals:
            self._ramp(goals, rates, self._step_s)
            self._step(self._step_s)

    def _ramp(self, goals: tuple[float, ...], rates_per_s: list[float], step_s: float) -> None:
        self._plc.setpoints = tuple(
            min(max(goal, present - rate * step_s), present + rate * step_s)
            for present, goal, rate in zip(self._plc.setpoints, goals, rates_per_s, strict=True)
        )

    @property
    def time_s(self) -> float:
        return self._time_s

    def _run(self, step_s: float, steps: int) -> None:
        for _ in range(steps):
            self._step(step_s)
        instruments.read(self._instruments, self._sensor_faults, self._noise_key, self._time_s, self._shown)

    def _step(self, step_s: float) -> None:
        inputs, config = self._inputs, self.definition.model
        if self._plc.setpoints is not self._given_setpoints:
            self._given_setpoints = self._plc.setpoints
            inputs.update(zip(self.config.setpoint_index, self._given_setpoints, strict=True))
        if self._model_faults:
            self._apply_faults()
        try:
            outputs = self._model.step(step_s, inputs.copy())
        except (InputError, ModelFailure) as error:
            raise self._failure(str(error)) from None
        except (Exception, SystemExit) as error:
            raise self._failure(f"the model raised {describe_exception(error)}") from None
        try:
            values = self._required(outputs)
            usable = math.isfinite(sum(values))
        except (KeyError, TypeError, IndexError):
            usable = False
        if not usable:
            raise self._failure(self._flaw_in(outputs))
        self._sensed[:] = values[: len(self._sensed)]
        self._outputs = outputs
        self._time_s = round(self._time_s + step_s, 6)
        if config.tripped:
            self._tripped = outputs[config.tripped] > 0.5
        if config.reset:
            inputs[config.reset] = 0.0
        if config.delivers:
            self._delivered += outputs[config.delivers] * step_s / 3600

    def _apply_faults(self) -> None:
        """Set each fault's input. The first accident names the run while it acts, or its trip stands."""
        severities: dict[str, float] = {}
        acting = []
        for fault in self._model_faults:
            severity = fault.strength(self._time_s)
            severities[fault.key] = max(severity, severities.get(fault.key, 0.0))
            if severity and self.definition.model.faults[fault.kind].accident:
                acting.append(fault.kind)
        self._inputs.update(severities)
        if self._accident is None or not (self._tripped or self._accident in acting):
            self._accident = acting[0] if acting else None

    def _flaw_in(self, outputs: object) -> str:
        """Why an answer of the model cannot be used."""
        if not isinstance(outputs, Mapping):
            return f"the model's step gave {type(outputs).__name__}, not a mapping of names to numbers"
        if missing := [name for name in self.definition.output_names if name not in outputs]:
            return f"the model gave no value for {', '.join(missing)}"
        for name in self.definition.output_names:
            value = outputs[name]
            if not (isinstance(value, int | float | np.number | np.bool_) and math.isfinite(value)):
                return f"the model gave {value!s:.40} for {name}, which is not a finite number"
        return "the model gave numbers that are too large to add up"

    @property
    def _source(self) -> str:
        model = self.definition.model
        return str(model.python or model.fmu)

    def _failure(self, cause: str) -> OperationError:
        when = f"at plant time {self._time_s:g} s"
        if self._bound_for:
            when = f"{self._time_s:g} s into bringing the plant to {self._bound_for}, before time 0"
        return ModelFailure(f"{self._source}: {when}, {cause}")

    def _record(self, table: Floats, step_s: float, steps_a_row: int, ramps: Floats) -> None:
        channels, setpoints = len(self._shown), len(self._plc.setpoints)
        waiting = ramps.tolist()[::-1]
        goals, rates = self._plc.setpoints, [0.0] * setpoints
        for row in table:
            for _ in range(steps_a_row):
                while waiting and waiting[-1][0] <= self._time_s:
                    ramp = waiting.pop()
                    goals, rates = tuple(ramp[1 : 1 + setpoints]), ramp[1 + setpoints :]
                if goals != self._plc.setpoints:
                    self._ramp(goals, rates, step_s)
                self._step(step_s)
            instruments.read(self._instruments, self._sensor_faults, self._noise_key, self._time_s, row)
            row[channels : 2 * channels] = self._sensed
            row[2 * channels :] = *self._plc.setpoints, self.labels.index(self.label())

    def _take_faults(self) -> None:
        self._model_faults = [fault for fault in self.faults if fault.kind in self.definition.model.faults]
        self._inputs.update(dict.fromkeys(self.definition.model.fault_inputs, 0.0))
        if not self._tripped:
            self._accident = None

    def _reset_protection(self) -> None:
        reset = self.definition.model.reset
        if reset is None:
            raise InputError(f"{self.definition.path}: to reset a trip, name the model's `reset` input")
        self._inputs[reset] = 1.0
        if not self._model_faults:
            self._accident = None

    @property
    def present_trip_cause(self) -> str | None:
        return TRIP_CAUSE if self._tripped else None

    def label(self) -> str:
        """The accident that acts, or else the condition of the point nearest to the set points."""
        setpoints = self._plc.setpoints
        if setpoints != self._condition_at[0]:
            distances = (np.abs(self._node_setpoints - setpoints) / self._spans).sum(axis=1)
            self._condition_at = setpoints, self._conditions[distances.argmin()]
        return self._accident or self._condition_at[1]

    def truth(self) -> dict[str, float]:
        return {
            **self._outputs,
            **dict(zip(self.config.setpoint_index, self._plc.setpoints, strict=True)),
            "tripped": float(self._tripped),
            "watchdog": self._plc.watchdog,
        }

    @property
    def delivered(self) -> float:
        return self._delivered

    def close(self) -> None:
        self._close()
