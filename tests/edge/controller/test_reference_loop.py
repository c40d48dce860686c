"""The shipped configuration and models, in the loop with the reference plant."""

import json

from smr_edge.config.controller import load_config
from smr_edge.controller.controller import Controller
from smr_edge.core.decision import Inputs, Request
from smr_edge.core.frame import Quality
from smr_edge.journal.cycles import outline_of
from smr_sim.faults import Fault
from smr_sim.plant import Plant


def cycle(plant, controller, *requests):
    decision = controller.step(plant.frame(), Inputs(requests))
    if decision.command:
        plant.apply(decision.command)
    plant.advance(controller.config.period_s)
    return decision


def test_a_blamed_sensor_is_set_aside_and_the_mission_goes_on():
    config = load_config(None, {"period_s": 1})
    bias = Fault(kind="sensor_bias", target="primary_pressure_mpa", severity=-0.55, onset_s=200)
    plant, controller = Plant("power_75", 3, faults=[bias]), Controller(config, "autonomous")
    cycle(plant, controller, Request("target", "power_90"))
    decision = [cycle(plant, controller) for _ in range(900)][-1]
    index = config.plant.channel_index["primary_pressure_mpa"]
    assert decision.readings.quality[index] == Quality.VIRTUAL
    assert abs(decision.readings.values[index] - plant.truth()["primary_pressure_mpa"]) < 0.15
    assert decision.plan.path == ("power_90",)


def test_every_stage_continues_exactly_from_a_snapshot():
    config = load_config()
    leak = Fault(kind="coolant_leak", onset_s=60, severity=0.3)
    plant, controller = Plant("power_75", 3, faults=[leak]), Controller(config, "autonomous")
    cycle(plant, controller, Request("target", "power_90"))
    twin = Controller(config, "autonomous")
    for count in range(1000):
        if count % 97 == 0:
            twin = Controller(config, "autonomous")
            twin.restore(json.loads(json.dumps(controller.snapshot())))
        other = twin.step(plant.frame())
        decision = cycle(plant, controller)
        assert json.dumps(outline_of(other)) == json.dumps(outline_of(decision))
        assert (other.command, other.recognition) == (decision.command, decision.recognition)
    assert decision.state == "shutdown"
