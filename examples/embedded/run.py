"""The controller inside your own simulator: no fieldbus, no clock and no threads."""

from pathlib import Path

import numpy as np

from smr_edge.config.controller import load_config
from smr_edge.controller.controller import Controller
from smr_edge.core.decision import Inputs, Request
from smr_edge.core.frame import Command, Frame, Handshake, Quality

config = load_config(Path(__file__).parent)
controller = Controller(config, authority="autonomous")

temperature_c = demand_c = 20.0
written = Command(None, controller_id=0, heartbeat=0)

for step in range(300):
    # Values and set points are in the order of the configuration. The handshake echoes what was written.
    frame = Frame(
        time_s=step * config.period_s,
        values=np.array([temperature_c]),
        quality=np.array([Quality.GOOD], np.uint8),
        readbacks=(demand_c,),
        handshake=Handshake(config.plant.identity, True, written.controller_id, written.heartbeat),
    )
    requests = (Request("target", "hot", "maneuver"),) if step == 10 else ()
    decision = controller.step(frame, Inputs(requests))

    written = decision.command or written
    if written.setpoints:
        (demand_c,) = written.setpoints
    temperature_c += (demand_c - temperature_c) * config.period_s / 15  # your simulator goes here

    for event in decision.events:
        print(f"{frame.time_s:4.0f} s  {temperature_c:4.1f} C  {event.kind}: {event.message}")
