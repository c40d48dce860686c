"""Following a demand within constraints: the governor beside a fixed ramp and a DMDc reference governor.

The controller is the real one, with a slow scan and without the stages that take no part in a move.
Everything is judged on the simulator's true values.
"""

import json
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from benchmarks.dmdc import Dmdc
from smr_edge.config.controller import Config, load_config
from smr_edge.config.loading import shipped
from smr_edge.controller.controller import Controller
from smr_edge.core.decision import Inputs, Request, ScheduleRow
from smr_edge.core.findings import Ramp
from smr_edge.core.frame import Floats
from smr_edge.forecast.governor import SHARES, Pace
from smr_edge.forecast.lookahead import Lookahead
from smr_edge.forecast.plans import ramped, slow_share
from smr_edge.forecast.plant import Present
from smr_edge.stages.forecast import ForecastStage
from smr_sim.pwr.plant import Plant
from smr_sim.pwr.reference import reference_plant
from smr_training.shipped.forecast import PERIOD_S, Variety, varied_plant

# Tighter than the shipped ones, so that the fast ramp breaks them in most large steps.
CONSTRAINTS = {"average_temp_c": {"min": 282.9, "max": 285.3}, "hot_leg_temp_c": {"max": 313.0}}
FAST_PER_S = 0.12
_STARTS = {"low_power": 20.0, "half_power": 50.0, "power_75": 75.0, "full_power": 100.0}
_POWER, _OUTPUT = "neutron_power_pct", "electric_power_mw"
_RATED_MW = 50.0
_TRIAL_S, _HORIZON_S = 30.0, 600.0  # of the DMDc governor, as of the learned one
_SETTLED_S = 300.0

# Down and up by a fifth of rated output, then the daily cycle with a step of a fifth from its foot.
PROFILE_MW = (
    (600, 49.0),
    (2400, 39.0),
    (4200, 49.0),
    (6000, 10.0),
    (10_200, 20.0),
    (12_000, 10.0),
    (14_400, 49.0),
)
_PROFILE_S = 18_600.0


class Demand(NamedTuple):
    """Irregular steps of 2 to 40 % of rated power, a quarter of an hour to an hour apart."""

    initial: str
    times_s: list[float]
    levels: list[float]
    duration_s: float

    @classmethod
    def drawn(cls, seed: int, hours: float) -> "Demand":
        """A random series of steps of 2 to 40 % in demand, within 20 to 100 % of rated power."""
        random = np.random.default_rng([seed, 44])
        initial = str(random.choice(list(_STARTS)))
        times_s, levels, level, time_s = [], [], _STARTS[initial], 600.0
        while time_s < 3600 * hours - 900:
            size = random.uniform(2, 40)
            level = round(
                level + random.choice([step for step in (-size, size) if 20 <= level + step <= 100]), 1
            )
            times_s.append(time_s)
            levels.append(float(level))
            time_s += PERIOD_S * random.integers(180, 720)
        return cls(initial, times_s, levels, 3600 * hours)

    def at(self, times_s: Floats) -> Floats:
        return np.array([_STARTS[self.initial], *self.levels])[
            np.searchsorted(self.times_s, times_s, "right")
        ]


class DemandOutcome(NamedTuple):
    """How well one run followed its demand and kept its constraints."""

    off_demand_pct_h: float  # the integral of the distance between the true power and the demand
    outside_s: float  # the time for which a true value broke a constraint
    stopped: bool  # the controller raised an alarm about the forecast


def _judged(truth: Floats, demand: Demand, stopped: bool = False) -> DemandOutcome:
    """`truth` has a row of the channels after each period."""
    index = reference_plant().channel_index
    off = np.abs(truth[:, index[_POWER]] - demand.at(PERIOD_S * np.arange(1, len(truth) + 1, dtype=float)))
    return DemandOutcome(float(off.sum() * PERIOD_S / 3600), _outside_s(truth), stopped)


def _outside_s(truth: Floats) -> float:
    outside = np.zeros(len(truth), bool)
    for name, band in CONSTRAINTS.items():
        values = truth[:, reference_plant().channel_index[name]]
        outside |= (values < band.get("min", -np.inf)) | (values > band.get("max", np.inf))
    return float(outside.sum() * PERIOD_S)


def fixed_ramp(
    seed: int, variety: Variety, hours: float, rate_per_s: float, lead_share: float
) -> DemandOutcome:
    """One rate for every step, with no rest at any operating point."""
    demand = Demand.drawn(seed, hours)
    plant = varied_plant(demand.initial, seed, variety)
    others = plant.frame().readbacks[1:]
    ramps: list[list[float]] = []
    for time_s, before, level in zip(
        demand.times_s, [_STARTS[demand.initial], *demand.levels], demand.levels, strict=False
    ):
        start_s = max(time_s - lead_share * abs(level - before) / rate_per_s, ramps[-1][0] if ramps else 0.0)
        ramps.append([start_s, level, *others, rate_per_s, *[np.inf] * len(others)])
    timed = np.array(ramps)
    timed[:, 0] += plant.time_s
    rows, channels = (
        plant.record(round(demand.duration_s / PERIOD_S), PERIOD_S, timed),
        len(plant.config.channels),
    )
    return _judged(rows[:, channels : 2 * channels], demand)


class DmdcGovernor(Lookahead):
    """The same trials as the learned governor's, judged by DMDc with a fixed margin in place of a band."""

    def __init__(self, config: Config, dmdc: Dmdc, margin: float) -> None:
        super().__init__(config, None)
        self._dmdc, constraints = dmdc, config.constraints
        self._columns = [config.plant.channel_index[name] for name in constraints]
        self._low = np.array([each.min for each in constraints.values()]) + margin
        self._high = np.array([each.max for each in constraints.values()]) - margin
        self._times_s = SHARES[:, None] * np.minimum(np.arange(PERIOD_S, _HORIZON_S + 1, PERIOD_S), _TRIAL_S)

    def pace(
        self,
        present: Present | None,
        setpoints: Sequence[float],
        ramps: Sequence[Ramp],
        values: Sequence[float],
    ) -> Pace:
        """The largest share of the ramp for which DMDc predicts no more excess than if it stopped."""
        plans = ramped(np.array(setpoints), ramps, self._times_s)
        means = plans.reshape(len(plans), -1, self._dmdc.stride, plans.shape[-1]).mean(axis=2)
        predicted = self._dmdc.roll(np.array(values), means)[..., self._columns]
        excess = np.maximum(np.maximum(predicted - self._high, self._low - predicted), 0.0).sum(axis=1)
        share = float(SHARES[(excess <= excess[-1]).all(axis=1).argmax()])
        return Pace(max(share, slow_share(setpoints, ramps)), "DMDc")  # a wrong model must not stall it


def lean_config(lead_share: float, bundle: Path | None = None) -> Config:
    """The reference configuration with the tight constraints, at the forecast's period."""
    written = load_config().as_written()
    kept = {key: written[key] for key in ("plant", "graph", "guard", "dispatch")}
    kept["guard"] = kept["guard"] | {"readback_lag_s": 2 * PERIOD_S}
    kept["dispatch"] = kept["dispatch"] | {"lead_share": lead_share}
    stages = {"forecast": {"bundle": bundle or shipped("models", "forecast")}}
    return Config.model_validate(
        kept
        | {
            "period_s": PERIOD_S,
            "supervision": {"mode": "maneuver"},
            "constraints": CONSTRAINTS,
            "stages": stages,
        }
    )


def with_dmdc(config: Config, dmdc: Dmdc, margin: float) -> Controller:
    controller = Controller(config.model_copy(update={"stages": {}}), "autonomous")
    stage = controller.pipeline.stages[ForecastStage.name]
    assert isinstance(stage, ForecastStage)
    stage.lookahead = DmdcGovernor(config, dmdc, margin)
    return controller


def _closed_loop(
    controller: Controller, plant: Plant, rows: Sequence[ScheduleRow], duration_s: float
) -> tuple[Floats, bool]:
    """The true values after each period, and whether the forecast raised an alarm."""
    channels, truth, stopped = len(plant.config.channels), [], False
    asked = Inputs((Request("schedule", rows=tuple(rows), from_now=True), Request("follow")))
    for cycle in range(-3, round(duration_s / PERIOD_S)):  # the first cycles take control
        decision = controller.step(plant.frame(), asked if cycle == 0 else Inputs())
        assert all(reply.accepted for reply in decision.replies), decision.replies
        stopped |= any(alarm.name.startswith(ForecastStage.name) for alarm in decision.alarms)
        if decision.command:
            plant.apply(decision.command)
        truth.append(plant.record(1, PERIOD_S)[0, channels : 2 * channels])
    return np.array(truth[3:]), stopped


def governed(controller: Controller, seed: int, variety: Variety, hours: float) -> DemandOutcome:
    """Run a controller against one seed's plant and demand, and judge the result."""
    demand = Demand.drawn(seed, hours)
    steps = zip([0.0, *demand.times_s], [_STARTS[demand.initial], *demand.levels], strict=True)
    rows = [ScheduleRow(time_s, f"{level:g}") for time_s, level in steps]
    truth, stopped = _closed_loop(
        controller, varied_plant(demand.initial, seed, variety), rows, demand.duration_s
    )
    return _judged(truth, demand, stopped)


def profile(controller: Controller, seed: int) -> dict[str, Any]:
    """For each step of `PROFILE_MW`: when the true output came within 1 % of rated, and its settled error."""
    rows = [ScheduleRow(0.0, "100"), *(ScheduleRow(time_s, f"{mw:g} MW") for time_s, mw in PROFILE_MW)]
    truth, _ = _closed_loop(controller, Plant("full_power", seed), rows, _PROFILE_S)
    output, taken_s, errors_pct = truth[:, reference_plant().channel_index[_OUTPUT]], [], []
    for (start_s, mw), end_s in zip(
        PROFILE_MW, [*(time_s for time_s, _ in PROFILE_MW[1:]), _PROFILE_S], strict=True
    ):
        error_pct = 100 * (output[round(start_s / PERIOD_S) : round(end_s / PERIOD_S)] - mw) / _RATED_MW
        # Passing through the band counts, so that a sample on either side of it does too.
        reached = (np.abs(error_pct) <= 1) | (error_pct * error_pct[0] < 0)
        taken_s.append(float(PERIOD_S * (1 + reached.argmax())) if reached.any() else end_s - start_s)
        errors_pct.append(float(np.abs(error_pct[-round(_SETTLED_S / PERIOD_S) :]).max()))
    return {"taken_s": taken_s, "errors_pct": errors_pct, "outside_s": _outside_s(truth)}


class ResultLog:
    """The result of each run, in a file that lets an interrupted benchmark go on."""

    def __init__(self, path: Path) -> None:
        self._path = path
        lines = path.read_text().splitlines(keepends=True) if path.exists() else []
        whole = [line for line in lines if line.endswith("\n")]
        path.write_text("".join(whole))
        self._results = dict(map(json.loads, whole))

    def result(self, key: str, run: Callable[[], Any]) -> Any:
        if key not in self._results:
            self._results[key] = run()
            with self._path.open("a") as file:
                file.write(json.dumps([key, self._results[key]]) + "\n")
        return self._results[key]


def decision_costs_us(decisions: int = 300) -> tuple[float, float]:
    """One decision's processor time with the shipped constraints: the median and the 99th percentile."""
    config = load_config()
    stage, graph = ForecastStage(config), config.graph
    assert stage.plant and graph
    setpoints = [graph.nodes["full_power"].setpoints[name] for name in config.plant.setpoint_index]
    present, ramps = stage.plant.typical(setpoints), [Ramp(0, 50.0, FAST_PER_S, FAST_PER_S / 10)]
    values, costs_s = stage.plant.readings(present, [0.0] * len(config.plant.channels)), []
    for _ in range(decisions):
        began_s = time.thread_time()
        stage.lookahead.pace(present, setpoints, ramps, values)
        costs_s.append(time.thread_time() - began_s)
    median_us, highest_us = 1e6 * np.percentile(costs_s, [50, 99])
    return median_us, highest_us
