"""Runs the plants of a long campaign day by day. Each has a folder, with a line and a checkpoint a day."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from smr_edge.config.controller import Config, load_config
from smr_edge.core.errors import InputError
from smr_sim.definition import PlantDefinition, load_definition
from smr_sim.isolation import run_isolated
from smr_sim.model import ModelFailure
from smr_tools.campaign.long.checkpoints import Checkpoint, checkpoint_path, read_checkpoint, write_checkpoint
from smr_tools.campaign.long.days import STOPPED, DayResult, DayTally
from smr_tools.campaign.long.demand import Demand, demanded_output, draw_demand, requests_for
from smr_tools.campaign.long.draw import DAY_S, Rates, draw_long_scenario
from smr_tools.campaign.results import ResultsFile, read_results, settings_of, write_scenario
from smr_tools.rig.command_log import CommandLog
from smr_tools.rig.judge import failure_in_words
from smr_tools.rig.lockstep import LONG_RUN_SAMPLE_PERIOD_S, Lockstep, campaign_period_s, check_lockstep
from smr_training.parallel import parallel_map

FORMAT_VERSION = 1
_RULES = ("start", "set points", "limits")  # the subjects of the rig's checks that hold on every day
_SCHEDULE_FILE = Path("demand.csv")


@dataclass(frozen=True)
class LongCampaign:
    """The settings of a long campaign. `overrides` are merged over the controller's configuration."""

    config_path: Path | None
    overrides: dict[str, Any]
    days: int
    rates: Rates
    folder: Path

    def load(self) -> tuple[Config, PlantDefinition]:
        return load_config(self.config_path, self.overrides), load_definition(self.config_path)

    def days_file(self, seed: int) -> Path:
        return self.folder / f"plant-{seed}" / "days.jsonl"

    def header(self, config: Config, definition: PlantDefinition) -> dict[str, Any]:
        return {"version": FORMAT_VERSION, **settings_of(config, definition), **asdict(self.rates)}


def plan_long_campaign(
    config_path: Path | None, period_s: float | None, days: int, rates: Rates, folder: Path
) -> LongCampaign:
    """The scan period is by default the configuration's, and at least a second."""
    config = load_config(config_path)
    overrides: dict[str, Any] = {"period_s": period_s or campaign_period_s(config)}
    if config.dispatch and config.dispatch.demand:  # it would come before the campaign's own demand
        overrides["dispatch"] = {"demand": None}
    return LongCampaign(config_path and config_path.absolute(), overrides, days, rates, folder.absolute())


def finished_days(campaign: LongCampaign, seeds: Sequence[int]) -> dict[int, list[DayResult]]:
    """Each plant's days so far. It changes no file, so it may be called while the campaign runs."""
    header = campaign.header(*campaign.load())
    paths = {seed: campaign.days_file(seed) for seed in seeds}
    return {
        seed: read_results(path, header, DayResult)[: campaign.days] if path.exists() else []
        for seed, path in paths.items()
    }


def run_long_campaign(campaign: LongCampaign, seeds: Sequence[int], jobs: int | None = None) -> None:
    """Run the days that the folder does not yet hold."""
    config, definition = campaign.load()
    check_lockstep(config, definition)
    demanded_output(config, definition)  # refuses a model that names none, before a file is written
    remaining = [
        seed
        for seed, days in finished_days(campaign, seeds).items()
        if len(days) < campaign.days and not any(day.stop == "model failed" for day in days)
    ]
    for _ in parallel_map(partial(_run_plant, campaign), remaining, "Plants", jobs, ordered=False):
        pass


def _run_plant(campaign: LongCampaign, seed: int) -> None:
    """A model that fails, ends this plant alone."""
    config, definition = campaign.load()
    try:
        run_isolated(definition, _run_days, campaign, seed, config, definition)
    except ModelFailure as failure:
        results = ResultsFile(campaign.days_file(seed), campaign.header(config, definition), DayResult)
        results.add(DayResult(len(results.finished) + 1, stop="model failed", stop_detail=str(failure)))


def _run_days(campaign: LongCampaign, seed: int, config: Config, definition: PlantDefinition) -> None:
    folder = campaign.days_file(seed).parent
    results = ResultsFile(campaign.days_file(seed), campaign.header(config, definition), DayResult)
    demand = draw_demand(seed, config, definition)
    days_done = len(results.finished)
    if not any(day.stop for day in results.finished):
        requests = requests_for(demand, config, definition, folder / _SCHEDULE_FILE)
        scenario = draw_long_scenario(
            seed, campaign.days, campaign.rates, definition, requests, config.period_s
        )
        write_scenario(scenario, campaign.overrides, folder)
        run = Lockstep(scenario, config, definition)
        run.player.sample_period_s = LONG_RUN_SAMPLE_PERIOD_S
        with closing(run.player.plant):
            standing_alarms = _resume(run, folder, days_done)
            while days_done < campaign.days:
                days_done += 1
                result = _run_day(run, days_done, demand, standing_alarms, folder)
                results.add(result)
                if result.stop:
                    break
    # Nobody is there to start a plant that has stopped, so the days after that need not be run.
    for day in range(days_done + 1, campaign.days + 1):
        demanded = demand.hours_sum((day - 1) * DAY_S, day * DAY_S)
        results.add(DayResult(day, demanded, shortfalls={STOPPED: demanded}))


def _readings(run: Lockstep) -> list[float]:
    return list(run.player.plant.frame().values.tolist())


def _resume(run: Lockstep, folder: Path, days_done: int) -> set[str]:
    """Bring plant and controller to the end of the last finished day. Gives the alarms that stand there."""
    if not days_done:
        return set()
    for day in range(1, days_done + 1):
        checkpoint = read_checkpoint(checkpoint_path(folder, day))
        run.repeat(checkpoint.command_log)
        if not np.allclose(_readings(run), checkpoint.readings, rtol=1e-9, equal_nan=True):
            raise InputError(
                f"{folder}: cannot go on, as the model did not repeat day {day}. It may have randomness "
                "of its own, or a file that it imports has changed; name another --out"
            )
    run.controller.restore(checkpoint.controller)
    return set(checkpoint.standing_alarms)


def _run_day(run: Lockstep, day: int, demand: Demand, standing_alarms: set[str], folder: Path) -> DayResult:
    """Run one day and save its checkpoint. A plant that stops is watched to the end of the day."""
    tally = DayTally(day, run.player, run.controller.config, demand, standing_alarms)
    run.command_log = CommandLog()
    outcome = run.run(until=tally.see, end_s=day * DAY_S)
    if outcome.error:
        raise ModelFailure(outcome.error)
    tally.result.broken_rules = {
        check.subject: failure_in_words(check)
        for check in outcome.checks
        if check.subject in _RULES and not check.passed
    }
    checkpoint = Checkpoint(
        run.command_log, _readings(run), run.controller.snapshot(), sorted(standing_alarms)
    )
    write_checkpoint(checkpoint_path(folder, day), checkpoint)
    return tally.result
