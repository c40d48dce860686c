"""Checks a list of scenarios, and runs each in the chosen way."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from smr_edge.api.client import Client
from smr_edge.config.controller import Config, load_config
from smr_edge.config.plant import with_url
from smr_edge.core.errors import InputError
from smr_sim.definition import load_definition
from smr_sim.scenario import Scenario, load_scenario, shipped_scenarios
from smr_tools.rig.boxes import run_to_end
from smr_tools.rig.external import BOX_ACTIONS, ExternalRun, OwnPlantScenario, TagMap
from smr_tools.rig.judge import Outcome
from smr_tools.rig.lockstep import Lockstep
from smr_tools.rig.sockets import Protocol, SocketRun, run_with_own_controller, run_with_remote_controller
from smr_training.parallel import parallel_map

OWN_SPEED = 20.0


@dataclass(frozen=True)
class Setup:
    """With no protocol and no plant of the user's, the way is lock-step."""

    config: Path | None = None
    step_s: float | None = None
    protocol: Protocol | None = None
    speed: float | None = None
    client: Client | None = None  # a controller on another box
    listen: tuple[str, int] = ("127.0.0.1", 0)
    plant_urls: tuple[str, ...] | None = None  # a user's plant; empty for the configured links
    tag_map: TagMap = field(default_factory=TagMap)

    @property
    def lockstep(self) -> bool:
        return self.protocol is None and self.plant_urls is None


def find_scenarios(names: Sequence[str], own_plant: bool = False) -> list[Scenario]:
    """Files, folders of files, or shipped names; all the shipped ones if there are none."""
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


def config_for(scenario: Scenario, setup: Setup) -> Config:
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


def _obstacle(scenario: Scenario, setup: Setup) -> str | None:
    if setup.plant_urls is not None:
        return setup.tag_map.missing_for(scenario)
    if any(action.write for action in scenario.actions):
        return "it writes the tags of a user's own plant"
    if setup.client:
        if scenario.controller or scenario.authority == "advisory":
            return "the rig cannot change the configuration of another box"
        if any(action.do in BOX_ACTIONS for action in scenario.actions):
            return "the rig cannot stop another box"
    return None


def _prepared(scenario: Scenario, config: Config, setup: Setup) -> Callable[[], Outcome]:
    """Everything that can be refused is refused here, before the run."""
    if obstacle := _obstacle(scenario, setup):
        return partial(Outcome, scenario, "not run", skipped=obstacle)
    if setup.plant_urls is not None:
        external = ExternalRun(scenario, config, setup.tag_map)
        return lambda: run_to_end(external.run())
    definition = load_definition(setup.config)
    if setup.protocol is None:
        return Lockstep(scenario, config, definition, setup.step_s).run
    speed = setup.speed or (1.0 if setup.client else OWN_SPEED)
    run = SocketRun(scenario, config, setup.protocol, speed, definition, setup.step_s, *setup.listen)
    if client := setup.client:
        return lambda: run_to_end(run_with_remote_controller(run, client))
    return lambda: run_to_end(run_with_own_controller(run, speed))


def run_one(job: tuple[Scenario, Config], setup: Setup) -> Outcome:
    started_s = time.monotonic()
    outcome = _prepared(*job, setup)()
    outcome.wall_s = time.monotonic() - started_s
    return outcome


def run_all(jobs: Sequence[tuple[Scenario, Config]], setup: Setup, workers: int | None) -> Iterator[Outcome]:
    for job in jobs:
        _prepared(*job, setup)
    if setup.lockstep:
        return parallel_map(partial(run_one, setup=setup), jobs, "Scenarios", workers)
    return (run_one(job, setup) for job in jobs)
