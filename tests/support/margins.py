"""The reference margins, and readings to feed them."""

from functools import cache

import numpy as np

from smr_edge.config.graph import Node
from smr_edge.config.loading import load_yaml, shipped
from smr_edge.config.margins import MarginsConfig
from smr_edge.core.findings import Readings
from smr_edge.core.frame import Quality
from smr_edge.margins.monitor import MarginMonitor
from smr_sim.pwr.reference import reference_plant

FULL_POWER = {
    "neutron_power_pct": 100.0,
    "primary_pressure_mpa": 12.755,
    "primary_flow_kg_s": 587.0,
    "cold_leg_temp_c": 258.1,
    "core_exit_temp_c": 313.5,
}


@cache
def shipped_margins():
    return load_yaml(shipped("configs", "margins.yaml"), MarginsConfig)


def monitor(**sections):
    """The reference monitor, with some keys of some sections replaced."""
    content = shipped_margins().model_dump()
    for name, change in sections.items():
        content[name] = {**content[name], **change} if isinstance(change, dict) else change
    return MarginMonitor(reference_plant(), MarginsConfig.model_validate(content))


def readings(time_s=0.0, quality=None, **changes):
    index = reference_plant().channel_index
    values, codes = np.zeros(len(index)), np.zeros(len(index), dtype=np.uint8)
    for name, value in {**FULL_POWER, **changes}.items():
        values[index[name]] = value
    for name, code in (quality or {}).items():
        codes[index[name]] = code
        if code != Quality.VIRTUAL:
            values[index[name]] = np.nan
    return Readings(time_s, values, codes)


def at_power(percent):
    return Node(setpoints={"power_demand_pct": percent})
