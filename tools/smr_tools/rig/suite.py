"""Checks a list of scenarios, and runs each over the chosen connection."""

import time
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from smr_edge.api.client import Client
from smr_edge.config.controller import Config, load_config
from smr_edge.config.plant import with_url
from smr_edge.core.errors import InputError
from smr_sim.building import PlantProbe, probe_plant
from smr_sim.definition import PlantDefinition, load_definition
from smr_sim.isolation import run_isolated
from smr_sim.model import ModelFailure
from smr_sim.scenario import Scenario, load_scenario, shipped_scenarios
from smr_tools.rig.boxes import run_to_end
from smr_tools.rig.external import BOX_ACTIONS, ExternalRun, OwnPlantScenario, TagMap
from smr_tools.rig.judge import Outcome, RunJudge
from smr_tools.rig.lockstep import Lockstep, require_same_points
from smr_tools.rig.sockets import (
    BusProtocol,
    SocketRun,
    require_served,
    run_with_own_controller,
    run_with_remote_controller,
)
from smr_training.parallel import parallel_map

OWN_SPEED = 20.0


@dataclass(frozen=True)
class RigSetup:
    """How plant and controller are connected. With no protocol and no server of the user's, in lock-step."""

    config: Path | None = None
    step_s: float | None = None
    protocol: BusProtocol | None = None
    speed: float | None = None
    client: Client | None = None  # a controller on another box
    listen: tuple[str, int] = ("127.0.0.1", 0)
    plant_urls: tuple[str, ...] | None = None  # a user's plant; empty for the configured links
    tag_map: TagMap = field(default_factory=TagMap)

    @property
    def lockstep(self) -> bool:
        return self.protocol is None and self.plant_urls is None


def find_scenarios(
    names: Sequence[str], own_plant: bool = False, config: Path | None = None
) -> list[Scenario]:
    """Read files, folders of files, or shipped names.

    With no names, they are all the shipped ones; or, for a model of the user's, those in the folder
    `scenarios` beside its model file.
    """
    if not (names or own_plant or (definition := load_definition(config)).is_built_in):
        names = [str(definition.path.with_name("scenarios"))]
        if not Path(names[0]).is_dir():
            raise InputError(f"name the scenarios to run, or put them in {names[0]}")
    sources: list[Path | str] = []
    for name in names:
        path = Path(name)
        if not path.is_dir() or name in shipped_scenarios():
            sources.append(name)
        elif files := sorted([*path.glob("*.yaml"), *path.glob("*.yml")]):
            sources += files
        else:
            raise InputError(f"{path}: holds no .yaml file")
    schema = OwnPlantScenario if own_plant else Scenario
    return [load_scenario(source, schema) for source in sources or shipped_scenarios().values()]


def config_for(scenario: Scenario, setup: RigSetup) -> Config:
    """The controller's configuration, with the scenario's changes and the plant's addresses."""
    try:
        config = load_config(setup.config, scenario.controller)
    except InputError as error:
        raise InputError(
            f"{scenario.name}, controller: {error}" if scenario.controller else str(error)
        ) from None
    for url in setup.plant_urls or ():
        config = config.model_copy(update={"plant": with_url(config.plant, url)})
    if scenario.authority == "autonomous" and (missing := config.missing_for_autonomy()):
        raise InputError(f"{scenario.name}: {missing}")
    return config


def _obstacle(scenario: Scenario, setup: RigSetup) -> str | None:
    """Why this scenario cannot be played over this connection, if it cannot."""
    if setup.plant_urls is not None:
        if scenario.given_parameters:
            return "the rig cannot set the parameters of your own server"
        return setup.tag_map.missing_for(scenario)
    if any(action.write for action in scenario.actions):
        return "it writes the tags of a user's own plant"
    if setup.client:
        if scenario.controller or scenario.authority == "advisory":
            return "the rig cannot change the configuration of another box"
        if any(action.do in BOX_ACTIONS for action in scenario.actions):
            return "the rig cannot stop another box"
    return None


def _check(scenario: Scenario, config: Config, setup: RigSetup, probe: PlantProbe | None) -> None:
    """Refuse, before the first run, all that can be refused."""
    if _obstacle(scenario, setup):
        return
    if probe is None:
        ExternalRun(scenario, config, setup.tag_map, setup.speed or 1.0)
        return
    scenario.check_against(load_definition(setup.config).with_points_of(config.graph))
    RunJudge(scenario, config, "not run", probe.truth_names, {}, probe.limits)
    try:
        if setup.protocol:
            require_served(config.plant, probe.config, setup.protocol)
        else:
            require_same_points(config.plant, probe.config)
    except InputError as error:
        raise InputError(f"{scenario.name}: {error}") from None


def _in_lockstep(
    scenario: Scenario, config: Config, definition: PlantDefinition, step_s: float | None
) -> Outcome:
    run = Lockstep(scenario, config, definition, step_s)
    with closing(run.player.plant):
        return run.run()


def _run(scenario: Scenario, config: Config, setup: RigSetup) -> Outcome:
    if obstacle := _obstacle(scenario, setup):
        return Outcome(scenario, "not run", skipped=obstacle)
    if setup.plant_urls is not None:
        return run_to_end(ExternalRun(scenario, config, setup.tag_map, setup.speed or 1.0).run())
    definition = load_definition(setup.config)
    if setup.protocol is None:
        return run_isolated(definition, _in_lockstep, scenario, config, definition, setup.step_s)
    speed = setup.speed or (1.0 if setup.client else OWN_SPEED)
    run = SocketRun(scenario, config, setup.protocol, speed, definition, setup.step_s, *setup.listen)
    if setup.client:
        return run_to_end(run_with_remote_controller(run, setup.client))
    return run_to_end(run_with_own_controller(run, speed))


def run_one(job: tuple[Scenario, Config], setup: RigSetup) -> Outcome:
    """One scenario with its configuration. A model that fails gives this run an error."""
    started_s = time.monotonic()
    try:
        outcome = _run(*job, setup)
    except ModelFailure as failure:
        outcome = Outcome(job[0], setup.protocol or "lock-step", error=str(failure))
    outcome.wall_s = time.monotonic() - started_s
    return outcome


def run_all(
    jobs: Sequence[tuple[Scenario, Config]], setup: RigSetup, workers: int | None
) -> Iterator[Outcome]:
    """Check every scenario now, and give their outcomes in order as they come."""
    probe = None
    if setup.plant_urls is None:
        probe = probe_plant(load_definition(setup.config), setup.step_s)
    for job in jobs:
        _check(*job, setup, probe)
    if setup.lockstep:
        return parallel_map(partial(run_one, setup=setup), jobs, "Scenarios", workers)
    return (run_one(job, setup) for job in jobs)
