"""A kiln that smokes when it is heated quickly, most of all when it is hot, and its forecast."""

import math
from functools import cache

import numpy as np
import pandas as pd

from smr_edge.bundles.bundle import save_bundle
from smr_training import api
from support.kiln import Kiln, Loop, kiln_config

NOISE = np.array([0.1, 0.02, 0.1])
CHANNELS = ["heat", "draught", "smoke"]


class SmokyKiln(Kiln):
    def __init__(self, heat=20.0, seed=0):
        super().__init__(heat)
        self.random = np.random.default_rng(seed)
        self.bricks, self.draught, self.smoke = heat, 3 + heat / 10, heat / 10
        self.bias = np.zeros(3)
        self.highest_smoke = self.smoke

    def frame(self):
        frame = super().frame()
        frame.values += self.bias + NOISE * self.random.normal(size=3)
        return frame

    def advance(self):
        super().advance()
        self.bricks += 0.1 * (self.heat - self.bricks)
        self.draught += 0.3 * (3 + self.heat / 10 - self.draught)
        self.smoke += 0.2 * (self.heat / 10 + (self.heat - self.bricks) * self.heat / 25 - self.smoke)
        self.highest_smoke = max(self.highest_smoke, self.smoke)


def history(seeds, rows=900):
    """Ramps to any level at any rate, with rests between."""
    table = []
    for seed in seeds:
        random = np.random.default_rng([seed, 1])
        demand = goal = random.uniform(20, 100)
        kiln, step = SmokyKiln(demand, seed), 0.0
        for _ in range(rows):
            if random.random() < 0.02:
                goal, step = np.clip(random.uniform(0, 120), 20, 100), min(random.uniform(0.05, 1.3), 1.0)
            demand += max(-step, min(step, goal - demand))
            kiln.setpoints = (demand, 1.0)
            kiln.advance()
            table.append((seed, kiln.time_s, *kiln.frame().values, demand, 1))
    return pd.DataFrame(table, columns=["run", "time_s", *CHANNELS, "demand", "burner"])


@cache
def trained():
    return api.train_forecast(history(range(32)), "demand,burner", horizons_s=[5, 30])


def forecast_settings(folder, **settings):
    """The overrides that give the kiln its forecast."""
    save_bundle(trained().bundle, folder / "forecast")
    return {"stages": {"forecast": {"bundle": str(folder / "forecast"), "period_s": 1, **settings}}}


def smoky_loop(folder, overrides=None, heat=20.0, authority="autonomous", **settings):
    """The kiln at rest under a controller with a forecast."""
    loop = Loop(
        kiln_config(folder, forecast_settings(folder, **settings) | (overrides or {})),
        SmokyKiln(heat, 99),
        authority,
    )
    loop.run(5)
    return loop


def arrival_s(loop, target, mode="maneuver", longest_s=300):
    """How long the set point takes to reach an operating point; infinite if it does not."""
    began_s, goal = loop.kiln.time_s, loop.controller.config.graph.nodes[target].setpoints["demand"]
    assert loop.ask("target", target, mode).accepted
    while loop.kiln.setpoints[0] != goal:
        if loop.cycle().time_s - began_s > longest_s:
            return math.inf
    return loop.kiln.time_s - began_s
