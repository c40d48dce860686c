"""The graph file: operating points, and the transitions between them."""

from collections import Counter
from functools import cached_property
from typing import Annotated, Any, Literal, Self

from pydantic import ConfigDict, Field, PositiveFloat, field_validator, model_validator

from smr_edge.config.schema import Band, Schema
from smr_edge.core.decision import Mode

WEIGHT_OF_MODE: dict[Mode, str] = {"economic": "energy", "maneuver": "time", "stable": "overshoot"}
MAX_WEIGHT = 1e300  # so that the cost of any route is finite

Weight = Annotated[float, Field(ge=0, le=MAX_WEIGHT)]
NORMAL = "normal"  # the class, in training runs, of a point that has no `condition`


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
    """One transition between two points. All set points move at once, each at its own ramp."""

    source: str = Field(alias="from")
    target: str = Field(alias="to")
    name: str = ""  # tells parallel edges apart
    time: Weight
    energy: Weight
    overshoot: Weight
    ramps: dict[str, PositiveFloat] = {}  # units per second; the set point's own limit when not given
    permissives: dict[str, Band] = {}  # the set points move only while these hold
    modes: tuple[Mode, ...] = Field(tuple(WEIGHT_OF_MODE), min_length=1)  # those whose routes may use it
    conditions: tuple[str, ...] = ()  # seen on the way, besides those of the two ends
    time_limit_s: PositiveFloat | None = None  # twice `time` and five minutes when not given

    @property
    def label(self) -> str:
        return f"{self.source}>{self.target}" + (f":{self.name}" if self.name else "")


class GraphConfig(_Named):
    """The graph file. For planning alone, a node needs no keys and an edge only its ends and weights."""

    version: Literal[1] = 1
    nodes: dict[str, Node] = Field(min_length=1)
    edges: tuple[Edge, ...] = ()

    @field_validator("nodes", mode="before")
    @classmethod
    def _bare_names(cls, nodes: Any) -> Any:
        if not isinstance(nodes, dict):
            return nodes
        if any(isinstance(name, bool) for name in nodes):
            raise ValueError("YAML reads on, off, yes and no as true or false; put such a name in quotes")
        return {name: {} if node is None else node for name, node in nodes.items()}

    @model_validator(mode="after")
    def _edges_fit(self) -> Self:
        labels = set()
        for index, edge in enumerate(self.edges):
            for end in (edge.source, edge.target):
                if end not in self.nodes:
                    raise ValueError(f"edges.{index}: no node is named {end!r}")
            if edge.name and edge.label in labels:
                raise ValueError(f"edges.{index}: {edge.label} is given twice")
            labels.add(edge.label)
        return self

    @cached_property
    def edges_by_id(self) -> dict[str, Edge]:
        """Ids read `a>b` or `a>b:name`. Further unnamed edges of one pair get `#2`, `#3` and so on."""
        edges: dict[str, Edge] = {}
        counts: Counter[str] = Counter()
        for edge in self.edges:
            key = edge.label
            while key in edges:
                counts[edge.label] += 1
                key = f"{edge.label}#{counts[edge.label] + 1}"
            edges[key] = edge
        return edges
