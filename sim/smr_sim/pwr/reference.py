"""The shipped configuration of the reference plant."""

from smr_edge.config.graph import GraphConfig
from smr_edge.config.plant import PlantConfig
from smr_sim.definition import load_definition


def reference_plant() -> PlantConfig:
    return load_definition().plant


def reference_graph() -> GraphConfig:
    return load_definition().graph
