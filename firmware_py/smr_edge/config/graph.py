"""The graph file: operating points, and the transitions between them."""

from typing import Literal, Self

from pydantic import ConfigDict, Field, PositiveFloat, model_validator

from smr_edge.config.schema import Band, Schema


class _Named(Schema):
    # People number their nodes, and YAML reads those names as integers.
    model_config = ConfigDict(coerce_numbers_to_str=True)


class Node(Schema):
    """An operating point that the plant can hold."""

    description: str = ""
    condition: str | None = None
    setpoints: dict[str, float] = {}
    arrive: dict[str, Band] = {}  # the plant is here while every channel is in its band
    settle_s: float = Field(10.0, ge=0)  # and has arrived once it has stayed that long


class Edge(_Named):
    """One way to fly between two points. All set points move at once, each at its own ramp."""

    source: str = Field(alias="from")
    target: str = Field(alias="to")
    name: str = ""  # tells parallel edges apart
    time: float = Field(ge=0)
    energy: float = Field(ge=0)
    overshoot: float = Field(ge=0)
    ramps: dict[str, PositiveFloat] = {}  # units per second; the set point's own limit when not given
    permissives: dict[str, Band] = {}  # the set points move only while these hold
    conditions: tuple[str, ...] = ()  # seen on the way, besides those of the two ends
    time_limit_s: PositiveFloat | None = None  # twice `time` and five minutes when not given


class GraphConfig(_Named):
    version: Literal[1] = 1
    nodes: dict[str, Node] = Field(min_length=1)
    edges: tuple[Edge, ...] = ()

    @model_validator(mode="after")
    def _ends_exist(self) -> Self:
        for index, edge in enumerate(self.edges):
            for end in (edge.source, edge.target):
                if end not in self.nodes:
                    raise ValueError(f"edges.{index}: no node is named {end!r}")
        return self
