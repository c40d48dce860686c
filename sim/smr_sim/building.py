"""One call that gives a simulated plant, whatever its model is."""

from collections.abc import Iterable

from smr_edge.core.errors import InputError
from smr_sim.definition import PlantDefinition
from smr_sim.faults import Fault
from smr_sim.loading import python_class
from smr_sim.model import ParameterValues
from smr_sim.model_plant import ModelPlant
from smr_sim.simulated import SimulatedPlant


def build_plant(
    definition: PlantDefinition,
    initial: str | None = None,
    seed: int = 0,
    faults: Iterable[Fault] = (),
    parameters: ParameterValues | None = None,
    step_s: float | None = None,
) -> SimulatedPlant:
    """The plant of this seed at time 0, settled at `initial`, or at the model's `starts_at`.

    Seed 0 is the nominal plant. `parameters` override those that the seed draws, and `step_s` may ask for
    shorter steps than the model file allows.
    """
    model = definition.model
    if step_s is not None and step_s > model.step_s:
        raise InputError(f"{definition.path}: allows steps of at most {model.step_s:g} s, not {step_s:g}")
    values = definition.parameters_for(seed, parameters or {})
    plant = plant_class(definition).build(
        definition, initial or model.starts_at, seed, values, step_s or model.step_s
    )
    plant.inject(*faults)
    return plant


def plant_class(definition: PlantDefinition) -> type[SimulatedPlant]:
    """`ModelPlant`, unless the model file names a class that is a whole simulated plant itself."""
    if definition.model.python and issubclass(named := python_class(definition), SimulatedPlant):
        return named
    return ModelPlant
