"""The controller file, which includes all the others."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from zoneinfo import ZoneInfo

import yaml
from pydantic import BaseModel, BeforeValidator, Field, ValidationError, ValidationInfo, model_validator
from pydantic_core import to_jsonable_python

from smr_edge.config.api import ApiConfig
from smr_edge.config.diagnosis import DiagnosisConfig
from smr_edge.config.dispatch import DispatchConfig
from smr_edge.config.forecast import Constraint
from smr_edge.config.graph import GraphConfig
from smr_edge.config.loading import load_yaml, shipped
from smr_edge.config.margins import MarginsConfig
from smr_edge.config.peer import PeerConfig
from smr_edge.config.plant import PlantConfig
from smr_edge.config.runtime import JournalConfig, ScheduleEntry
from smr_edge.config.schema import Name, RelativePath, Schema, first_problem
from smr_edge.config.stages import StageSection
from smr_edge.config.supervision import DEFAULT_RULES, GuardConfig, Rule, SupervisionConfig
from smr_edge.core.decision import FALLBACKS, Authority
from smr_edge.core.errors import InputError
from smr_edge.core.files import replacing
from smr_edge.core.units import conversion


def _included(schema: type[BaseModel]) -> BeforeValidator:
    """A section is written in place, or is the name of a file."""

    def load(value: object, info: ValidationInfo) -> object:
        if isinstance(value, str):
            return load_yaml(info.context["folder"] / value if info.context else Path(value), schema)
        return value

    return BeforeValidator(load)


def _require(place: str, names: Iterable[str | None], known: Iterable[str], what: str) -> None:
    """Raise a ValueError for the first of `names` that is not known."""
    for name in names:
        if name is not None and name not in known:
            raise ValueError(f"{place}: there is no {what} named {name!r}")


class Config(Schema):
    """The whole configuration, with its included files read and the names in them checked."""

    version: Literal[1] = 1
    plant: Annotated[PlantConfig, _included(PlantConfig)]
    graph: Annotated[GraphConfig | None, _included(GraphConfig)] = None  # without one it watches and records
    classifier: RelativePath | None = None
    diagnosis: Annotated[DiagnosisConfig, _included(DiagnosisConfig)] = Field(default_factory=DiagnosisConfig)
    margins: Annotated[MarginsConfig, _included(MarginsConfig)] = Field(default_factory=MarginsConfig)
    stages: dict[Name, StageSection] = {}  # the sections of all other stages, by the stage's name
    period_s: float = Field(0.1, ge=0.001, le=60)
    authority: Authority = "advisory"
    controller_id: int | None = Field(None, ge=1, le=65535)  # drawn once for each state folder when not given
    supervision: SupervisionConfig = Field(default_factory=SupervisionConfig)
    guard: GuardConfig = Field(default_factory=GuardConfig)
    dispatch: DispatchConfig | None = None
    constraints: dict[str, Constraint] = {}  # by channel: the true values that the governor keeps in a move
    schedule: tuple[ScheduleEntry, ...] = ()
    journal: JournalConfig = Field(default_factory=JournalConfig)
    api: ApiConfig = Field(default_factory=ApiConfig)
    peer: PeerConfig | None = None  # the other box of a pair

    @model_validator(mode="after")
    def _names_agree(self) -> Self:
        self._check_graph()
        self._check_supervision()
        self._check_guard()
        self._check_dispatch()
        self._check_constraints()
        return self

    def _channels(self, place: str, names: Iterable[str]) -> None:
        _require(place, names, self.plant.channel_index, "channel")

    def _setpoints(self, place: str, values: Mapping[str, float]) -> None:
        _require(place, values, self.plant.setpoint_index, "set point")
        for name, value in values.items():
            setpoint = self.plant.setpoints[self.plant.setpoint_index[name]]
            if not setpoint.low <= value <= setpoint.high:
                raise ValueError(f"{place}: {name} must lie in {setpoint.low:g} to {setpoint.high:g}")
            if setpoint.discrete and value % 1:
                raise ValueError(f"{place}: {name} must be a whole number")

    def _check_graph(self) -> None:
        if self.graph is None:
            return
        for name, node in self.graph.nodes.items():
            place = f"graph node {name}"
            if not (node.setpoints and node.arrive):
                raise ValueError(f"{place}: to control the plant it needs `setpoints` and `arrive`")
            self._setpoints(place, node.setpoints)
            self._channels(place, node.arrive)
        for edge in self.graph.edges:
            place = f"graph edge from {edge.source} to {edge.target}"
            self._channels(place, edge.permissives)
            _require(place, edge.ramps, self.plant.setpoint_index, "set point")
            for name, rate_per_s in edge.ramps.items():
                fastest_per_s = self.plant.setpoints[self.plant.setpoint_index[name]].rate_per_s
                if rate_per_s > (fastest_per_s or 0):
                    raise ValueError(f"{place}: the ramp of {name} is above its rate_per_s")

    def _check_supervision(self) -> None:
        section = self.supervision
        nodes = self.graph.nodes if self.graph else {}
        _require("supervision.target", [section.target], nodes, "operating point")
        _require("schedule", [entry.target for entry in self.schedule], nodes, "operating point")
        self._channels("supervision.virtual_permissives", section.virtual_permissives)
        self._channels("supervision.costs", [*section.costs.energy, *section.costs.overshoot])
        for name, limit in section.limits.items():
            self._channels(f"supervision.limits.{name}", [limit.channel, *limit.when])
        kinds = {*DEFAULT_RULES, *(limit.kind for limit in section.limits.values())}
        kinds.update(symptom.kind for symptom in self.diagnosis.symptoms.values())
        named = [key.partition(":")[0] for key in section.consequences]
        named += [kind for rule in section.consequences.values() for kind in rule.suppresses]
        named = [kind for kind in named if not kind.startswith(tuple(self.stages))]  # `Pipeline` checks these
        _require("supervision.consequences", named, kinds, "kind of fact")

    def _check_guard(self) -> None:
        self._channels("guard.fresh", self.guard.fresh)
        _require("guard.permissives", self.guard.permissives, self.plant.setpoint_index, "set point")
        for name, bands in self.guard.permissives.items():
            self._channels(f"guard.permissives.{name}", bands)
        for fallback in FALLBACKS:
            self._setpoints(f"guard.{fallback}", getattr(self.guard, fallback))

    def _check_constraints(self) -> None:
        if self.constraints and self.graph is None:
            raise ValueError("constraints: they govern moves, and without a `graph` there are none")
        self._channels("constraints", self.constraints)
        for name, constraint in self.constraints.items():
            self._channels(f"constraints.{name}.when", constraint.when)

    def _check_dispatch(self) -> None:
        dispatch, plant = self.dispatch, self.plant
        if dispatch is None:
            return
        _require("dispatch.setpoint", [dispatch.setpoint], plant.setpoint_index, "set point")
        _require("dispatch.output", [dispatch.output], plant.channel_index, "channel")
        _require("dispatch.demand", [dispatch.demand], plant.channel_index, "channel")
        setpoint = plant.setpoints[plant.setpoint_index[dispatch.setpoint]]
        if setpoint.discrete or self.graph is None:
            raise ValueError("dispatch: needs a `graph`, and a set point that is not discrete")
        if dispatch.demand:
            demand, *outputs = (
                plant.channels[plant.channel_index[name]]
                for name in (dispatch.demand, dispatch.output)
                if name
            )
            units = [setpoint.unit, *(output.unit for output in outputs)]
            for unit in units:
                with suppress(ValueError):
                    conversion(demand.unit, unit)
                    return
            raise ValueError(
                f"dispatch.demand: its unit {demand.unit!r} does not convert to {' or '.join(units)}"
            )

    def missing_for_autonomy(self) -> str | None:
        """What must still be configured before the controller may write."""
        needs = {
            "the plant's `handshake` points": self.plant.handshake,
            "a `graph`": self.graph,
            "`guard.fresh`": self.guard.fresh,
            "`guard.run_back`": self.guard.run_back,
            "`guard.shutdown`": self.guard.shutdown,
        }
        missing = [words for words, given in needs.items() if not given]
        return f"autonomous authority needs {', '.join(missing)}" if missing else None

    def with_default_rules(self, defaults: Mapping[str, Rule]) -> Self:
        """A copy whose consequence table has these rows too, under any changes that the user made to them."""
        rows = dict(self.supervision.consequences)
        for kind, default in defaults.items():
            rows[kind] = default.changed_by(rows[kind]) if kind in rows else default
        return self.model_copy(
            update={"supervision": self.supervision.model_copy(update={"consequences": rows})}
        )

    def as_written(self) -> dict[str, Any]:
        """The whole configuration as one document, with its paths still as `Path`."""
        return self.model_dump(by_alias=True, exclude_unset=True)


def with_paths(document: object, rename: Callable[[Path], str]) -> Any:
    """A written configuration in JSON types, with each path replaced."""
    if isinstance(document, dict):
        return {key: with_paths(item, rename) for key, item in document.items()}
    if isinstance(document, list | tuple):
        return [with_paths(item, rename) for item in document]
    if isinstance(document, ZoneInfo):
        return document.key
    return rename(document) if isinstance(document, Path) else to_jsonable_python(document)


def _merged(base: object, changes: object) -> Any:
    """`base` with `changes` laid over it. Mappings are merged, and anything else is replaced."""
    if isinstance(base, dict) and isinstance(changes, dict):
        return base | {key: _merged(base.get(key), value) for key, value in changes.items()}
    return changes


def controller_file(path: Path | None) -> Path:
    """The file itself, the one in a folder, or with no path the reference plant's."""
    path = (path or shipped("configs")).absolute()
    return path / "controller.yaml" if path.is_dir() else path


def load_config(path: Path | None = None, overrides: Mapping[str, Any] | None = None) -> Config:
    """Read a controller file, or the one in a folder. With no path it is the reference plant's.

    This accepts slips, so that a running box survives an upgrade. See `config.slips`.
    """
    path = controller_file(path)
    config = load_yaml(path, Config)
    if not overrides:
        return config
    try:
        document = _merged(config.as_written(), dict(overrides))
        return Config.model_validate(document, context={"folder": path.parent})
    except ValidationError as error:
        raise InputError(f"{path} with overrides: {first_problem(error)}") from None


def write_config(config: Config, path: Path, rename: Callable[[Path], str] = str) -> None:
    """Write the configuration as one file. `rename` gives the text for each path in it."""
    document = with_paths(config.as_written(), rename)
    with replacing(path) as scratch:
        scratch.write_text(yaml.safe_dump(document, sort_keys=False, allow_unicode=True), encoding="utf-8")
