import pytest

from smr_edge.config.controller import load_config
from smr_edge.config.graph import GraphConfig
from smr_sim.plant import Plant
from smr_sim.pwr.reference import reference_graph
from smr_sim.scenario import Scenario
from smr_tools.rig.lockstep import Lockstep

HALF = reference_graph().nodes["half_power"].model_dump(exclude_unset=True)


@pytest.mark.parametrize("name", ["power_68", "half_power"])
def test_the_rig_starts_at_a_point_that_the_users_graph_adds_or_moves(name):
    node = HALF | {
        "setpoints": HALF["setpoints"] | {"power_demand_pct": 68},
        "arrive": {"neutron_power_pct": {"min": 66, "max": 70}},
    }
    config = load_config(None, {"graph": {"nodes": {name: node}}})
    scenario = Scenario(initial=name, duration_s=20, expect=[{"reaches": name, "always": True}])
    assert Lockstep(scenario, config).run().problems == []


def test_a_new_point_takes_the_set_points_that_it_lacks_from_where_the_model_starts():
    graph = GraphConfig(nodes={"new": {"setpoints": {"power_demand_pct": 68}}}, edges=())
    assert Plant("new", graph=graph).frame().readbacks == (68, 284.1, 12.755, 1, 2)
