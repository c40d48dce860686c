"""One call that gives a simulated plant, whatever its model is."""

from collections.abc import Iterable
from contextlib import closing
from typing import NamedTuple

from smr_edge.config.loading import locate
from smr_edge.config.plant import PlantConfig
from smr_edge.config.schema import Band
from smr_edge.core.errors import InputError
from smr_sim.definition import PlantDefinition
from smr_sim.faults import Fault
from smr_sim.isolation import IsolatedModel, run_isolated
from smr_sim.loading import create_model, python_class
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
    isolated: bool = False,
) -> SimulatedPlant:
    """The plant of this seed at time 0, settled at `initial`, or at the model's `starts_at`.

    Seed 0 is the nominal plant. `parameters` override those that the seed draws, and `step_s` may ask for
    shorter steps than the model file allows. An `isolated` model runs in a child process, which makes each
    step slower, and turns a hang or a crash into a ModelFailure.
    """
    model = definition.model
    if step_s is not None and step_s > model.step_s:
        raise InputError(f"{definition.path}: allows steps of at most {model.step_s:g} s, not {step_s:g}")
    values = definition.parameters_for(seed, parameters or {})
    initial, step_s = initial or model.starts_at, step_s or model.step_s
    plant: SimulatedPlant
    if definition.is_built_in:
        plant = python_class(definition).build(definition, initial, seed, values, step_s)
    else:
        make = IsolatedModel if isolated else create_model
        plant = ModelPlant(definition, make(definition, values), seed, step_s)
        plant.settle_at(initial)
    plant.inject(*faults)
    return plant


class PlantProbe(NamedTuple):
    """What only a running model can tell."""

    config: PlantConfig  # the points that it serves
    truth_names: list[str]
    limits: dict[str, Band]


def probe_plant(definition: PlantDefinition, step_s: float | None = None) -> PlantProbe:
    """Try the nominal plant once, so that a model which cannot run at all gets one message before any run."""
    probe = run_isolated(definition, _probe, definition, step_s)
    for key in ("limits", "safe_state"):
        for name in getattr(definition.model, key):
            if name not in probe.truth_names:
                raise InputError(f"{locate(definition.path, (key, name))}: the model gives no such value")
    return probe


def _probe(definition: PlantDefinition, step_s: float | None) -> PlantProbe:
    with closing(build_plant(definition, step_s=step_s)) as plant:
        return PlantProbe(plant.config, list(plant.truth()), plant.limits)
