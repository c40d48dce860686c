"""Measures what the plant's model costs, and divides the minutes among the steps."""

import math
import time
from contextlib import closing
from typing import NamedTuple

from pydantic import BaseModel

from smr_edge.config.controller import Config
from smr_sim.building import build_plant
from smr_sim.definition import PlantDefinition
from smr_sim.isolation import run_isolated
from smr_sim.scenario import Scenario
from smr_tools.rig.lockstep import Lockstep

MOST_MINUTES = 10_000
LEAST_RUNS = 20  # of the campaign, and of the sweep; fewer that pass show too little
SHORTEST_PERIOD_S = 1.0  # of training rows, and of the scan in closed-loop runs

# Shares of the minutes. The classifier trains on one core; the rest uses them all.
_HEALTHY_SHARE, _LABELLED_SHARE, _FAULT_SHARE, _CLASSIFIER_SHARE = 0.16, 0.08, 0.04, 0.12
EDGE_SHARE, SWEEP_SHARE, CAMPAIGN_SHARE = 0.04, 0.22, 0.3
# Processor seconds for one reading of one channel, as measured on a desktop core.
_LEARNING_S, _JUDGING_S, _CLASSIFYING_S = 3e-6, 4e-6, 1e-6
_EPOCH_S, _EPOCH_S_PER_CHANNEL = 0.45, 0.017
_ROWS_PER_EPOCH = 40_000
# The least that the trainers need, and the most from which they gain.
_HEALTHY_RUNS, _LABELLED_RUNS_PER_CLASS, _RUNS_PER_FAULT, _EPOCHS = (8, 480), (8, 360), (1, 12), (10, 260)
_HEALTHY_RUN_S, _HEALTHY_RUN_ROWS = 3000.0, 1500  # the model's `time_scale` stretches the seconds
_WITH_FOLLOWING = 2.5  # each healthy run brings long ones, start-ups and runs for the forecast with it
_FAULT_RUN_S = 1800.0
_LABELLED_RUN_S = 1300.0  # both on average, with the run that shows when an accident becomes visible
_TRIAL_ROWS = 200
_CAMPAIGN_RUN_S = 3700.0  # on average; the model's `time_scale` stretches it
_BASELINE_RUNS = 1.3  # each campaign run is made again under fixed limits, and twice more after a trip
_SCAN_S = 5e-4  # the processor time of the controller and the rig, until it can be measured


def scan_period_s(config: Config) -> float:
    """The scan period of the closed-loop runs."""
    return max(config.period_s, SHORTEST_PERIOD_S)


def row_period_s(config: Config, definition: PlantDefinition) -> float:
    """The time between training rows: the whole number of scans that fits into the model's `time_scale`."""
    scan_s = scan_period_s(config)
    return scan_s * max(1, math.floor(definition.model.time_scale / scan_s))


class Cost(NamedTuple):
    """The processor time of a run."""

    start_s: float  # to make a plant and let it settle
    per_plant_s: float

    def of_run(self, duration_s: float) -> float:
        return self.start_s + self.per_plant_s * duration_s


def model_cost(definition: PlantDefinition, period_s: float) -> Cost:
    """What a run of the model alone costs, if it is recorded at this period."""
    return run_isolated(definition, _model_cost, definition, period_s)


def _model_cost(definition: PlantDefinition, period_s: float) -> Cost:
    with closing(build_plant(definition)) as plant:
        plant.record(1, period_s)  # the first use may compile or import
    began_s = time.process_time()
    with closing(build_plant(definition, definition.running_points[0])) as plant:
        built_s = time.process_time()
        plant.record(_TRIAL_ROWS, period_s)
    return Cost(built_s - began_s, (time.process_time() - built_s) / (_TRIAL_ROWS * period_s))


def closed_loop_cost(config: Config, definition: PlantDefinition) -> Cost:
    """What a run of the model under this controller costs."""
    return run_isolated(definition, _closed_loop_cost, config, definition)


def _closed_loop_cost(config: Config, definition: PlantDefinition) -> Cost:
    duration_s = 2 * _TRIAL_ROWS * config.period_s
    for scans in (1, 2 * _TRIAL_ROWS):  # the first use may compile or import
        began_s = time.process_time()
        scenario = Scenario(name="cost", initial=definition.running_points[0], duration_s=duration_s)
        run = Lockstep(scenario, config, definition)
        built_s = time.process_time()
        with closing(run.player.plant):
            run.run(end_s=scans * config.period_s)
    return Cost(built_s - began_s, (time.process_time() - built_s) / duration_s)


def campaign_run_s(definition: PlantDefinition, alone: Cost, closed_loop: Cost) -> float:
    """The processor time of one campaign run, from the costs of the model alone and under the controller."""
    duration_s = _CAMPAIGN_RUN_S * definition.model.time_scale
    return closed_loop.of_run(duration_s) + _BASELINE_RUNS * alone.of_run(duration_s)


def least_tests_s(definition: PlantDefinition, cost: Cost, period_s: float) -> float:
    """About the processor time of the runs that a verdict needs. A sweep's case counts as half a run."""
    closed_loop = Cost(cost.start_s, cost.per_plant_s + _SCAN_S / period_s)
    return 1.5 * LEAST_RUNS * campaign_run_s(definition, cost, closed_loop)


class Sizes(BaseModel):
    """How much work each step gets. They are chosen once, so a commissioning that goes on keeps them."""

    budget_s: float  # processor seconds in all
    period_s: float  # between training rows
    epochs: int
    rows_per_epoch: int = _ROWS_PER_EPOCH
    healthy_run_s: float = 0.0
    healthy_runs: int = 0
    following_runs: int = 0  # for the forecast alone
    labelled_runs_per_class: int = 0  # for each accident, and for each of three kinds of normal run
    runs_per_fault: int = 0  # for the estimates
    model_cost: Cost = Cost(0.0, 0.0)
    closed_loop_cost: Cost | None = None  # measured once the models are trained


def _count(seconds: float, each_s: float, bounds: tuple[int, int]) -> int:
    return min(max(int(seconds / each_s), bounds[0]), bounds[1])


def sizes_for_history(minutes: float, period_s: float, channels: int) -> Sizes:
    """With nothing to simulate, the classifier may take half of the time."""
    epochs = _count(30 * minutes, _EPOCH_S + _EPOCH_S_PER_CHANNEL * channels, _EPOCHS)
    return Sizes(budget_s=60 * minutes, period_s=period_s, epochs=epochs)


def sizes_for_model(
    minutes: float, cores: int, period_s: float, definition: PlantDefinition, cost: Cost
) -> Sizes:
    """The tests that a verdict needs come first. Training gets no fewer runs than the trainers need."""
    model, channels = definition.model, len(definition.plant.channels)
    left_s = 60 * minutes - least_tests_s(definition, cost, period_s) / cores
    clock_s = min(60 * minutes, left_s / (1 - SWEEP_SHARE - CAMPAIGN_SHARE))  # what the shares divide

    def seconds_for(duration_s: float, reading_s: float) -> float:
        """By the clock: the run is simulated beside others, and then learned from on one core."""
        return cost.of_run(duration_s) / cores + reading_s * channels * duration_s / period_s

    healthy_run_s = max(_HEALTHY_RUN_S * model.time_scale, _HEALTHY_RUN_ROWS * period_s)
    labelled_s = (len(model.accidents) + 3) * seconds_for(_LABELLED_RUN_S * model.time_scale, _CLASSIFYING_S)
    round_s = max(len(model.faults), 1) * seconds_for(_FAULT_RUN_S * model.time_scale, _JUDGING_S)
    each_s = _WITH_FOLLOWING * seconds_for(healthy_run_s, _LEARNING_S)
    healthy_runs = _count(_HEALTHY_SHARE * clock_s, each_s, _HEALTHY_RUNS)
    return Sizes(
        budget_s=60 * minutes * cores,
        period_s=period_s,
        epochs=_count(_CLASSIFIER_SHARE * clock_s, _EPOCH_S + _EPOCH_S_PER_CHANNEL * channels, _EPOCHS),
        model_cost=cost,
        healthy_run_s=healthy_run_s,
        healthy_runs=healthy_runs,
        following_runs=3 * healthy_runs // 4,
        labelled_runs_per_class=_count(_LABELLED_SHARE * clock_s, labelled_s, _LABELLED_RUNS_PER_CLASS),
        runs_per_fault=_count(_FAULT_SHARE * clock_s, round_s, _RUNS_PER_FAULT),
    )
