"""The kiln with a generator and a demand signal, for the tests of dispatch."""

import json
import math
from itertools import pairwise

import numpy as np

from smr_edge.controller.controller import Controller
from smr_edge.core.decision import Inputs, ScheduleRow
from support.kiln import KILN, Kiln, Loop, kiln_config

HEAT, DRAUGHT, SMOKE = KILN["plant"]["channels"]
EXTRA = [
    {"name": name, "unit": unit, "low": -500, "high": 500, "address": {"offset": offset, "node": name}}
    for name, unit, offset in [("power", "MW", 30), ("wanted", "%", 32), ("wanted_kw", "kW", 34)]
]
EXTRA[2] |= {"low": -1e6, "high": 1e6}


class Generator(Kiln):
    """Gives 0.4 MW for each per cent of heat, less 3 MW, and receives a demand."""

    def __init__(self, heat=60.0):
        super().__init__(heat)
        self.efficiency, self.wanted = 1.0, lambda time_s: math.nan

    @property
    def power(self):
        return self.efficiency * 0.4 * self.heat - 3

    def frame(self):
        frame, wanted = super().frame(), self.wanted(self.time_s)
        frame.values = np.array([*frame.values, self.power, wanted, 1000 * wanted])
        frame.quality = np.array([*frame.quality, 0, *[math.isnan(wanted)] * 2], np.uint8)
        return frame


def dispatching(folder, heat=60.0, **dispatch):
    section = {"setpoint": "demand", "output": "power", "output_settle_s": 10, **dispatch}
    changes = {"plant": {"channels": [HEAT, DRAUGHT, SMOKE, *EXTRA]}, "dispatch": section}
    return Loop(kiln_config(folder, changes), Generator(heat))


def written(loop):
    return [decision.setpoints[0] for decision in loop.decisions]


def turns(values):
    steps = [later - earlier for earlier, later in pairwise(values) if later != earlier]
    return sum(one * other < 0 for one, other in pairwise(steps))


def schedule(loop, *rows):
    return loop.ask("schedule", rows=tuple(ScheduleRow(*row) for row in rows), from_now=True)


def restarted(loop, **changes):
    """The same kiln under a controller that was restarted with an edited configuration."""
    saved = json.loads(json.dumps(loop.controller.snapshot()))
    loop.controller = Controller(loop.controller.config.model_copy(update=changes), "autonomous")
    loop.controller.restart(saved)
    return loop


def with_dispatch(loop, **changes):
    return restarted(loop, dispatch=loop.controller.config.dispatch.model_copy(update=changes))


def set_clock(loop, unix_s):
    loop.kiln.apply(loop.step(loop.kiln.frame(), Inputs(clock_offset_s=unix_s - loop.kiln.time_s)).command)
    loop.kiln.advance()
