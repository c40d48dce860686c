"""An FMU as a plant model: the plant's names and units on one side, and the FMU's on the other."""

from collections.abc import Mapping
from difflib import get_close_matches
from typing import NamedTuple

from smr_edge.config.loading import locate
from smr_edge.core.errors import InputError
from smr_edge.core.units import conversion
from smr_edge.tag_import.spellings import unit_of
from smr_sim.definition import PlantDefinition
from smr_sim.fmu.cosimulation import Cosimulation
from smr_sim.fmu.description import FmuDescription, Variable, read_fmu
from smr_sim.model import ParameterValues

_ROUNDING = 1e-9  # of a step: short steps that add up to a whole one must not fall just short of it


class _Link(NamedTuple):
    """Ties our name to the FMU's. Our value is `gain` times the FMU's, plus `bias`."""

    ours: str
    theirs: str
    gain: float = 1.0
    bias: float = 0.0


class FmuModel:
    """The `PlantModel` of a model file that has the key `fmu`."""

    def __init__(self, definition: PlantDefinition, parameters: ParameterValues) -> None:
        assert definition.model.fmu
        fmu = read_fmu(definition.model.fmu)
        names = _Names(definition, fmu)
        self._inputs, self._outputs = names.inputs(), names.outputs()
        self._fixed_step_s = None if fmu.takes_any_step else definition.model.step_s
        self._due_steps = 0.0
        # An FMU may solve for its steady state as it starts, so it is given the first set points then.
        setpoints = definition.setpoints_at(definition.model.starts_at)
        self._written: Mapping[str, float] = dict.fromkeys(definition.input_names, 0.0) | dict(
            zip(definition.plant.setpoint_index, setpoints, strict=True)
        )
        starts = {**names.parameters(parameters), **self._for_fmu(self._written)}
        inputs, outputs = ([link.theirs for link in links] for links in (self._inputs, self._outputs))
        self._running = Cosimulation(fmu, starts, inputs, outputs)

    def _for_fmu(self, inputs: Mapping[str, float]) -> dict[str, float]:
        return {theirs: (inputs[ours] - bias) / gain for ours, theirs, gain, bias in self._inputs}

    def step(self, seconds: float, inputs: Mapping[str, float]) -> dict[str, float]:
        """Advance. An FMU that needs steps of one length makes one whenever `step_s` has gone by."""
        if inputs != self._written:
            self._running.write(self._for_fmu(inputs))
            self._written = dict(inputs)
        if self._fixed_step_s is None:
            self._running.advance(seconds)
        else:
            self._due_steps += seconds / self._fixed_step_s
            while self._due_steps > 1 - _ROUNDING:
                self._running.advance(self._fixed_step_s)
                self._due_steps -= 1
        values = self._running.read()
        return {ours: gain * values[theirs] + bias for ours, theirs, gain, bias in self._outputs}

    def close(self) -> None:
        self._running.close()


class _Names:
    """Finds the FMU's variable for each of the plant's names, and refuses one that does not fit."""

    def __init__(self, definition: PlantDefinition, fmu: FmuDescription) -> None:
        self._definition, self._fmu, self._renamed = definition, fmu, definition.model.variables
        self._units = {
            each.name: each.unit for each in (*definition.plant.channels, *definition.plant.setpoints)
        }
        self._given = (*definition.input_names, *definition.model.parameters)
        wanted = dict.fromkeys((*definition.output_names, *self._given, *self._renamed))
        if missing := [name for name in wanted if self._theirs(name) not in fmu.variables]:
            raise self._lacking(missing)

    def inputs(self) -> list[_Link]:
        """The set points, the faults and the reset."""
        drivers: dict[str, str] = {}
        for name in self._given:
            if (other := drivers.setdefault(self._theirs(name), name)) != name:
                raise self._refusal(name, f"would be set by both {other} and {name}")
        for name in self._definition.input_names:
            if not self._variable(name).can_drive:
                raise self._refusal(name, "must be an input or a tunable parameter, as each step sets it")
        return [self._link(name) for name in self._definition.input_names]

    def outputs(self) -> list[_Link]:
        """The channels, then the hidden values: the other keys of `variables`, and its other outputs."""
        hidden = [name for name in self._renamed if name not in self._given]
        links = {name: self._link(name) for name in (*self._definition.output_names, *hidden)}
        for name, variable in self._fmu.variables.items():
            if variable.causality == "output" and variable.is_number:
                links.setdefault(name, _Link(name, name))
        return list(links.values())

    def parameters(self, values: ParameterValues) -> dict[str, float | str]:
        """The values under the FMU's names. They are in its own units."""
        for name, value in values.items():
            variable = self._variable(name)
            if not variable.can_start:
                raise self._refusal(name, "cannot be a parameter, as the FMU takes no start value for it")
            if variable.is_number == isinstance(value, str):
                raise self._refusal(name, f"is of the type {variable.type}, and cannot be {value!r}")
        return {self._theirs(name): value for name, value in values.items()}

    def _theirs(self, name: str) -> str:
        return self._renamed.get(name, name)

    def _variable(self, name: str) -> Variable:
        return self._fmu.variables[self._theirs(name)]

    def _link(self, name: str) -> _Link:
        variable, unit = self._variable(name), self._units.get(name)
        if not variable.is_number:
            raise self._refusal(name, "is text, not a number")
        if not (unit and variable.unit):
            return _Link(name, variable.name)
        try:
            gain, bias = conversion(unit_of(variable.unit), unit_of(unit))
        except ValueError:
            raise self._refusal(
                name, f"is in {variable.unit}, which cannot be converted to {unit}, the unit of {name}"
            ) from None
        return _Link(name, variable.name, gain, 0.0 if variable.is_difference else bias)

    def _place(self, name: str) -> str:
        return locate(self._definition.path, ("variables", name) if name in self._renamed else ("fmu",))

    def _refusal(self, name: str, cause: str) -> InputError:
        return InputError(f"{self._place(name)}: the FMU's variable {self._theirs(name)!r} {cause}")

    def _lacking(self, missing: list[str]) -> InputError:
        first = self._theirs(missing[0])
        similar = "".join(f" (it has {name!r})" for name in get_close_matches(first, self._fmu.variables, 1))
        others = "".join(f", nor {self._theirs(name)!r}" for name in missing[1:])
        return InputError(
            f"{self._place(missing[0])}: {self._fmu.path.name} has no variable {first!r}{similar}{others}; "
            "give the FMU's own names under `variables`"
        )
