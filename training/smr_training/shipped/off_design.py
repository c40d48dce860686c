"""Reference plants that differ from the design as widely as the shipped configuration must allow for."""

from dataclasses import replace

import numpy as np

from smr_sim.missions import Mission

MODERATOR_PCM_K = (-90.0, -10.0)
FLOW_SCALE = (0.9, 1.1)
# With a stronger moderator and weak rods, a cold plant has no shutdown margin, and no such plant is built.
_COLD_POINT, _STRONGEST_COLD_MODERATOR_PCM_K = "cold_shutdown", -70.0


def off_design(mission: Mission) -> Mission:
    """The mission on a plant whose moderator, flow, rod worth, lags and heat transfer its seed draws."""
    random = np.random.default_rng([mission.seed, 77])
    moderator_pcm_k, flow_scale = random.uniform(*MODERATOR_PCM_K), random.uniform(*FLOW_SCALE)
    if mission.initial == _COLD_POINT:
        moderator_pcm_k = max(moderator_pcm_k, _STRONGEST_COLD_MODERATOR_PCM_K)
    drawn = {"design_spread": 1.0, "moderator_pcm_k": moderator_pcm_k, "flow_scale": flow_scale}
    return replace(mission, parameters=drawn)
