import json

import pytest

GRAPH = """
nodes: {1: {}, 2: {}, 3: {}, island: {}}
edges:
  - {from: 1, to: 2, time: 1, energy: 9, overshoot: 0}
  - {from: 2, to: 3, time: 1, energy: 9, overshoot: 0}
  - {from: 1, to: 3, time: 5, energy: 4, overshoot: 2}
"""


@pytest.fixture
def graph(tmp_path):
    (tmp_path / "graph.yaml").write_text(GRAPH)
    return tmp_path / "graph.yaml"


@pytest.mark.parametrize(
    ("options", "path", "cost"),
    [
        (["--mode", "maneuver"], "123", 2),
        (["--mode", "economic"], "13", 4),
        (["--mode", "stable"], "123", 0),
        (["--mode", "stable", "--block", "2>3"], "13", 2),
        (["--mode", "maneuver", "--algorithm", "paper"], "123", 2),
    ],
)
def test_json(smr, graph, options, path, cost):
    answer = json.loads(smr("plan", graph, "--from", 1, "--to", 3, "--json", *options).out)
    assert (answer["path"], answer["cost"]) == (list(path), cost)


def test_text(smr, graph):
    lines = smr("plan", graph, "--from", 1, "--to", 3, "--mode", "maneuver").out.splitlines()
    assert (lines[0], lines[-1].split()) == ("1 -> 2 -> 3", ["total", "18", "2", "0"])


@pytest.mark.parametrize(("target", "status", "cause"), [("island", 1, "unreachable"), ("4", 2, "named '4'")])
def test_no_answer(smr, graph, target, status, cause):
    outcome = smr("plan", graph, "--from", 1, "--to", target)
    assert (outcome.status, outcome.out) == (status, "")
    assert cause in outcome.err


@pytest.mark.parametrize("weight", ["-1", ".nan", ".inf", "slow"])
def test_a_bad_weight_is_located(smr, graph, weight):
    graph.write_text(GRAPH.replace("time: 5", f"time: {weight}"))
    outcome = smr("plan", graph, "--from", 1, "--to", 3)
    assert outcome.status == 2
    assert "line 6, edges.2.time" in outcome.err


def test_benchmark(run_benchmark):
    outcome = run_benchmark("planner", "--nodes", 20, "--paper-requests", 1)
    assert "times as fast as the paper's" in outcome.out
    assert "ring graph: miss, hit, miss, hit, hit" in outcome.out


def test_a_configurations_folder_stands_for_its_graph(smr, tmp_path):
    query = ("--from", "cold_shutdown", "--to", "full_power", "--json")
    smr("init", tmp_path / "plant")
    assert smr("plan", tmp_path / "plant", *query) == (0, smr("plan", *query).out, "")
    (tmp_path / "plant/controller.yaml").write_text("plant: plant.yaml\n")
    assert "names no graph" in smr("plan", tmp_path / "plant", *query).err


def test_a_constraint_that_applies_only_on_the_grid_is_not_shown_as_broken_before(smr):
    lines = smr("plan", "--from", "hot_standby", "--to", "low_power").out.splitlines()
    assert any(line.endswith("constraint 281.5 to 286.7 on part of the way") for line in lines)
    assert any(line.endswith("alarm limit at most 1") for line in lines)
