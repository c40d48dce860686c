"""The shape that every stage has. `docs/contributing.md` walks through adding one."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import ClassVar, NamedTuple, Self, TypeVar

from pydantic import BaseModel, ValidationError

from smr_edge.config.controller import Config
from smr_edge.config.graph import Node
from smr_edge.config.schema import first_problem
from smr_edge.config.stages import StageSettings
from smr_edge.config.supervision import Rule
from smr_edge.core.errors import InputError
from smr_edge.core.findings import Findings, PlannedTransition
from smr_edge.core.state import Stateful

Settings = TypeVar("Settings", bound=StageSettings)


class Move(NamedTuple):
    """The set points that the plant follows now, and those that the sequencer proposes for this cycle."""

    current: Sequence[float]
    proposal: Sequence[float]
    step_s: float
    planned: tuple[PlannedTransition, ...]  # the proposal is the next step of the first


class Restraint(NamedTuple):
    """A stage's request to make only part of a move."""

    share: float  # 0 pauses the move, and 1 leaves it whole
    reason: str


class Stage(Stateful):
    """One part of the step. A subclass needs `name`, `__init__` and `step`; the rest is optional.

    By default a stage runs if the controller file has the section `stages.<name>`.
    """

    name: ClassVar[str]
    # The default consequence of each kind of fact that it states. Each kind must begin with its name.
    rules: ClassVar[Mapping[str, Rule]] = {}
    model_kind: ClassVar[str | None] = None  # the kind of bundle that its model slots take

    def __init__(self, config: Config) -> None:
        """Raise an InputError if the stage's section does not fit the plant."""

    @classmethod
    def section(cls) -> str | None:
        """Its place in the controller file, with dots between keys. A change there restarts the stage."""
        return f"stages.{cls.name}"

    @classmethod
    def is_configured(cls, config: Config) -> bool:
        return cls.name in config.stages

    @classmethod
    def read_settings(cls, config: Config, schema: type[Settings]) -> Settings:
        """The section `stages.<name>`, checked against the stage's own schema."""
        try:
            return schema.model_validate(config.stages[cls.name].model_dump(exclude_unset=True))
        except ValidationError as error:
            raise InputError(f"stages.{cls.name}.{first_problem(error)}") from None

    def step(self, findings: Findings) -> None:
        """Read what the earlier stages found in this cycle, and add this stage's results and facts."""
        raise NotImplementedError

    def recover(self, findings: Findings) -> None:
        """`step` has raised an exception. Leave in `findings` what the later stages should see instead."""

    def forbids(self, node: Node) -> str | None:
        """Why the plant may not rise to this operating point, or None if it may."""
        return None

    def review_move(self, move: Move, findings: Findings) -> Restraint | None:
        """Look at a planned move before the guard does. A stage can slow a move, but never enlarge it."""
        return None

    # The rest serves models that are replaced in the field.

    @classmethod
    def model_slots(cls, config: Config) -> dict[str, Path | None]:
        """Each place in the controller file where the stage takes a bundle, and the bundle that is there."""
        if cls.model_kind is None or not cls.is_configured(config):
            return {}
        return {f"stages.{cls.name}.bundle": config.stages[cls.name].bundle}

    def verdict(self, findings: Findings, slot: str) -> str:
        """In a few words, what the model in a slot concludes. A candidate in shadow is compared by this."""
        return ", ".join(sorted({fact.kind for fact in findings.facts if fact.kind in self.rules})) or "quiet"

    def bounds(self, findings: Findings) -> dict[str, float]:
        """Named numbers, for which the report of a candidate in shadow gives the largest shift."""
        return {}

    def inherit(self, predecessor: Self, slot: str) -> None:
        """Take from the stage that had another model in `slot` whatever state does not depend on that."""

    def warm_up(self, findings: Findings, nodes: Sequence[Node]) -> None:
        """Do slow first-time work ahead of entering service, so that it does not hold up a scan."""


def bundles_in(section: object, place: str) -> Iterator[tuple[str, Path]]:
    """Each bundle that a section of the configuration names, with its place. It helps `model_slots`."""
    if isinstance(section, Path):
        yield place, section
    elif isinstance(section, BaseModel | dict):
        for key, item in dict(section).items():
            yield from bundles_in(item, f"{place}.{key}")
