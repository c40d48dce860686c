"""The shipped configuration of the reference plant, read once."""

from functools import cache

from smr_edge.config.graph import GraphConfig
from smr_edge.config.loading import load_yaml, shipped
from smr_edge.config.plant import PlantConfig


@cache
def reference_plant() -> PlantConfig:
    return load_yaml(shipped("configs", "plant.yaml"), PlantConfig)


@cache
def reference_graph() -> GraphConfig:
    return load_yaml(shipped("configs", "graph.yaml"), GraphConfig)
