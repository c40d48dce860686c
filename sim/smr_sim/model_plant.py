"""Any `PlantModel` as a simulated plant."""

import math
import weakref
from collections.abc import Callable, Mapping
from operator import itemgetter
from typing import Any

from smr_edge.config.graph import NORMAL
from smr_edge.core.errors import InputError
from smr_edge.core.frame import Floats
from smr_edge.planning.planner import Planner
from smr_sim import instruments, watched
from smr_sim.definition import PlantDefinition, Values, ramped
from smr_sim.faults import Fault
from smr_sim.loading import describe_exception
from smr_sim.model import ModelFailure, PlantModel
from smr_sim.simulated import SimulatedPlant

TRIP_CAUSE = "a limit of its protection"
TRIPPED = "tripped"  # the label of a plant that has tripped with no accident
_SAME_S = 1e-9  # a sum of steps may fall short of an onset by rounding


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
        self._phase = watched.SETTLING
        self._inputs = dict.fromkeys(definition.input_names, 0.0)
        self._outputs: Mapping[str, float] = {}
        self._hidden_names: list[str] = []  # the other outputs that it had at time 0
        self._given_setpoints: tuple[float, ...] = ()
        self._model_faults: list[Fault] = []
        self._accident: str | None = None
        self._tripped = False
        # The channels come first. The repeated name makes the answer a tuple even for a single output.
        self._required: Callable[[Mapping[str, float]], tuple[float, ...]] = itemgetter(
            *definition.output_names, definition.output_names[0]
        )
        self._sensed = self._instruments[instruments.SENSED]
        self._condition_at: tuple[Values | None, str] = (None, NORMAL)  # for the set points last asked about
        conditions = [node.condition or NORMAL for node in definition.graph.nodes.values()]
        self.labels = tuple(dict.fromkeys((*conditions, TRIPPED, *config.accidents)))

    def settle_at(self, initial: str) -> None:
        """Take the graph's quickest route to `initial` at the permitted rates, rest, and call that time 0."""
        definition = self.definition
        definition.setpoints_at(initial)  # refuses a name that the graph lacks
        planner = Planner(definition.graph)
        route = planner.route(definition.model.starts_at, initial, "maneuver")
        for edge in [planner.edges[name] for name in route.edges] if route else ():
            self._move_to(edge.target, edge.ramps)
            self.advance(definition.graph.nodes[edge.target].settle_s)
        self._move_to(initial, {})  # straight there, if no route leads there
        self.advance(max(definition.model.settle_s, self._step_s))
        if self._tripped:
            raise ModelFailure(f"{definition.model.source}: it tripped before time 0, going to {initial}")
        self._hidden_names = [str(name) for name in self._outputs if name not in self.config.channel_index]
        self._time_s, self._delivered, self._phase = 0.0, 0.0, watched.RUNNING
        self.advance(0.0)

    def _move_to(self, point: str, ramps: Mapping[str, float]) -> None:
        goals, rates = self.definition.setpoints_at(point), self.definition.rates_per_s(ramps)
        while self._plc.setpoints != goals:
            self._plc.setpoints = ramped(self._plc.setpoints, goals, rates, self._step_s)
            self._step(self._step_s)

    @property
    def time_s(self) -> float:
        return self._time_s

    def _run(self, step_s: float, steps: int) -> None:
        for _ in range(steps):
            self._step(step_s)
        self._time_s = round(self._time_s, 6)
        instruments.read(self._instruments, self._sensor_faults, self._noise_key, self._time_s, self._shown)

    def _step(self, step_s: float) -> None:
        """Call the model once, and check its answer. This is the hot path, so it builds little."""
        inputs, config = self._inputs, self.definition.model
        if self._plc.setpoints is not self._given_setpoints:
            self._given_setpoints = self._plc.setpoints
            inputs.update(zip(self.config.setpoint_index, self._given_setpoints, strict=True))
        if self._model_faults:
            self._apply_faults()
        activity = watched.activity
        activity[watched.PHASE], activity[watched.STEP_AT_S] = self._phase, self._time_s
        try:
            outputs = self._model.step(step_s, inputs.copy())
        except (InputError, ModelFailure) as error:
            raise self._failure(str(error)) from None
        except (Exception, SystemExit) as error:
            raise self._failure(f"the model raised {describe_exception(error)}") from None
        finally:
            activity[watched.STEP_AT_S] = math.nan
        try:
            values = self._required(outputs)
            usable = math.isfinite(sum(values))
            self._sensed[:] = values[: len(self._sensed)]
        except (KeyError, TypeError, IndexError, ValueError):
            usable = False
        if not usable:
            raise self._failure(self._flaw_in(outputs))
        self._outputs = outputs
        self._time_s += step_s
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
            severity = fault.strength(self._time_s + _SAME_S)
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
            if not math.isfinite(_as_number(value)):
                return f"the model gave {value!s:.40} for {name}, which is not a finite number"
        return "the model gave numbers that are too large to add up"

    def _failure(self, cause: str) -> ModelFailure:
        moment = watched.moment_in_words(self._phase, self._time_s)
        return ModelFailure(f"{self.definition.model.source}: {moment}, {cause}")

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
                    self._plc.setpoints = ramped(self._plc.setpoints, goals, rates, step_s)
                self._step(step_s)
            self._time_s = round(self._time_s, 6)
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
        """The accident that acts; else a trip; else the condition of the point nearest to the set points."""
        if self._accident or self._tripped:
            return self._accident or TRIPPED
        setpoints, definition = self._plc.setpoints, self.definition
        if setpoints != self._condition_at[0]:
            nearest = definition.graph.nodes[definition.nearest_point(setpoints)]
            self._condition_at = setpoints, nearest.condition or NORMAL
        return self._condition_at[1]

    def truth(self) -> dict[str, float]:
        true: dict[str, float] = {"watchdog": self._plc.watchdog}
        true.update((name, _as_number(self._outputs.get(name))) for name in self._hidden_names)
        true.update(zip(self.config.channel_index, self._sensed.tolist(), strict=True))
        true.update(zip(self.config.setpoint_index, self._plc.setpoints, strict=True))
        return true | {"tripped": float(self._tripped)} if self.definition.model.tripped else true

    @property
    def delivered(self) -> float:
        return self._delivered

    def close(self) -> None:
        try:
            with watched.inside_model(self._phase, self._time_s):
                self._close()
        except Exception as error:
            raise self._failure(f"closing the model raised {describe_exception(error)}") from None


def _as_number(value: Any) -> float:
    """NaN for anything that is not a number."""
    try:
        return math.nan if isinstance(value, str) else float(value)
    except (TypeError, ValueError):
        return math.nan
