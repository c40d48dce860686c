import json

import pytest

from smr_edge.config.graph import GraphConfig
from smr_edge.config.loading import load_yaml, shipped
from smr_tools.rig.measure import write_weights

EDGE = "power_75>full_power:fast"


def test_a_run_gives_the_shipped_weights_and_changes_nothing_else(smr, tmp_path):
    path = tmp_path / "graph.yaml"
    write_weights(shipped("configs", "graph.yaml"), path, {EDGE: {"time": 1, "energy": 99, "overshoot": 99}})
    before = path.read_text().splitlines()
    assert smr("measure-graph", path, "--edge", EDGE, "--out", path).status == 0
    assert sum(old != new for old, new in zip(before, path.read_text().splitlines(), strict=True)) == 3
    measured = load_yaml(path, GraphConfig).edges_by_id[EDGE]
    known = load_yaml(shipped("configs", "graph.yaml"), GraphConfig).edges_by_id[EDGE]
    assert 25 / 0.12 < measured.time < 25 / 0.12 + 60  # the ramp, and then the settling
    for name in ("time", "energy", "overshoot"):
        assert getattr(measured, name) == pytest.approx(getattr(known, name), rel=0.2)


def test_an_edge_that_ramps_no_dispatched_set_point_is_measured(smr):
    outcome = smr("measure-graph", "--edge", "hot_standby>hot_shutdown")
    assert (outcome.status, outcome.out.split()[:2]) == (0, ["hot_standby>hot_shutdown", "time"]), outcome


def test_an_edge_that_cannot_be_measured_keeps_its_weights(smr, tmp_path):
    path = tmp_path / "graph.yaml"
    hopeless = "  - {from: full_power, to: low_power, time: 1, energy: 2, overshoot: 3, time_limit_s: 5}\n"
    path.write_text(shipped("configs", "graph.yaml").read_text() + hopeless)
    before = path.read_text()
    outcome = smr("measure-graph", path, "--edge", "full_power>low_power", "--out", path)
    assert (outcome.status, path.read_text()) == (1, before)
    assert "step_failed" in outcome.out


def test_without_a_file_the_graph_is_that_of_the_configuration(smr, tmp_path):
    assert smr("init", tmp_path).status == 0
    with (tmp_path / "graph.yaml").open("a") as graph:
        graph.write("  - {from: full_power, to: power_90, name: mine, time: 1, energy: 1, overshoot: 1}\n")
    outcome = smr("measure-graph", "--config", tmp_path, "--edge", "*:mine", "--out", tmp_path / "new.yaml")
    assert (outcome.status, outcome.out.split()[:2]) == (0, ["full_power>power_90:mine", "time"])
    assert load_yaml(tmp_path / "new.yaml", GraphConfig).edges[-1].time > 10 / 0.2


def test_a_weight_that_edges_share_is_changed_for_one_alone(tmp_path):
    path = tmp_path / "graph.yaml"
    edge = "{from: a, to: a, time: %s, energy: 1, overshoot: 1}"
    path.write_text(f"nodes: {{a: }}\nedges: [{edge % '&t 5'}, {edge % '*t'}]")
    write_weights(path, tmp_path / "out.yaml", {"a>a": {"time": 7}})
    assert [edge.time for edge in load_yaml(tmp_path / "out.yaml", GraphConfig).edges] == [7, 5]


@pytest.mark.parametrize("start", ["cold_shutdown", "low_power"])
def test_the_three_modes_give_three_routes(smr, start):
    plans = [
        json.loads(smr("plan", "--from", start, "--to", "full_power", "--mode", mode, "--json").out)
        for mode in ("economic", "maneuver", "stable")
    ]
    assert len({tuple(plan["path"]) for plan in plans}) == 3
