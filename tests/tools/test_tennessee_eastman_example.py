"""The example passes tep-studio's process on unchanged, and the controller can stop it."""

from pathlib import Path

import numpy as np
import pytest
from tep_studio import ClosedLoopSimulation, TennesseeEastmanProcess

from smr_edge.config.controller import load_config
from smr_edge.supervision.operating_map import OperatingMap
from smr_sim.building import build_plant
from smr_sim.definition import load_definition
from smr_sim.faults import Fault
from smr_sim.scenario import Scenario, load_scenario
from smr_tools.rig.lockstep import Lockstep

FOLDER = Path(__file__).parents[2] / "examples" / "tennessee_eastman"


def test_it_follows_the_library_s_own_closed_loop_whatever_the_step():
    definition, parameters = load_definition(FOLDER), {"seed": 0, "variation": 0}
    plant = build_plant(definition, faults=[Fault(kind="idv_04")], parameters=parameters, step_s=1)
    plant.advance(900)
    # The lab's first step, before time 0, is too short for the process to move.
    library = ClosedLoopSimulation(simulator=TennesseeEastmanProcess(ms_flag=0xF0), horizon=0.25)
    expected = library.run(seed=1, disturbances=np.eye(28)[3]).results[-1]
    truth = plant.truth()
    measured = [truth[name] for name in library.sim.schema.names("measurements")]
    assert measured == pytest.approx(expected.measurements, rel=1e-3)
    assert truth["reactor_cooling_water_valve"] == pytest.approx(expected.implemented_action[9], rel=1e-3)
    assert truth["reactor_cooling_water_valve"] > 43  # it starts at 41.1


def test_its_scenarios_fit_the_plant():
    scenarios = [load_scenario(path) for path in (FOLDER / "scenarios").iterdir()]
    for scenario in scenarios:
        scenario.check_against(load_definition(FOLDER))
    assert len(scenarios) == 4


def test_a_shutdown_stops_its_flows():
    scenario = Scenario(
        duration_s=360,
        requests=[{"at_s": 90, "action": "shutdown"}],
        expect=[{"truth": {"running": 0, "feed_D_flow": 0, "tripped": 0}}],
    )
    assert Lockstep(scenario, load_config(FOLDER), load_definition(FOLDER)).run().verdict == "passed"


def test_a_plant_that_lags_its_set_points_is_not_put_on_an_edge_that_they_have_passed():
    config = load_config(FOLDER)
    values, index = np.ones(len(config.plant.channels)), config.plant.channel_index
    values[[index["stripper_underflow"], index["reactor_pressure"]]] = 23.4, 2725  # still in base's band
    at_high = load_definition(FOLDER).setpoints_at("high")
    operating_map = OperatingMap(config.plant, config.graph, config.graph.edges_by_id)
    edges = operating_map.transitions_through(values, at_high, None, None)
    assert "high>base" in edges and not {"low>base", "stopped>low"} & set(edges)
