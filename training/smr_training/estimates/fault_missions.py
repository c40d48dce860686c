"""Missions for the fault runs of any plant model: each fault of the process, sudden and slow."""

import numpy as np

from smr_edge.diagnosis.estimation.smoothing import SETTLED_SAMPLES
from smr_sim.definition import PlantDefinition, load_definition
from smr_sim.faults import Fault
from smr_sim.missions import Mission, random_mission
from smr_training.dataset import SEEDS_PER_SET

# The model's `time_scale` stretches these times.
ONSET_S = SETTLED_SAMPLES + 100.0
_RAMPS_S = (0.0, 120.0, 1200.0)
_WATCHED_S = 600.0  # after the fault has reached its size


def process_fault_missions(
    seed: int, per_fault: int, definition: PlantDefinition | None = None
) -> list[Mission]:
    """Accidents and slow faults, small and large, in a running plant that nobody shuts down for them."""
    definition = definition or load_definition()
    model, missions = definition.model, list[Mission]()
    for kind in (*model.accidents, *model.slow_faults):
        declared = model.faults[kind]
        for number in range(per_fault):
            plant = SEEDS_PER_SET * seed + SEEDS_PER_SET // 4 + len(missions)
            random = np.random.default_rng([plant, 42])
            fault = Fault(
                kind=kind,
                target=str(random.choice(declared.targets)) if declared.targets else None,
                onset_s=ONSET_S * model.time_scale,
                severity=max(10 ** random.uniform(-1, 0), declared.least_severity),
                ramp_s=_RAMPS_S[number % len(_RAMPS_S)] * model.time_scale,
            )
            duration_s = fault.onset_s + fault.ramp_s + _WATCHED_S * model.time_scale
            initial = str(random.choice(definition.running_points))
            missions.append(random_mission(plant, duration_s, [fault], initial, definition))
    return missions
