"""Slips are refused by `smr check`, and a running controller survives them on the safe side."""

import copy

import pytest
import yaml

from smr_edge.config.controller import load_config
from smr_edge.config.graph import GraphConfig
from smr_edge.config.slips import find_slips, with_slips_mended
from smr_edge.planning.reachability import reachability_notes
from support.kiln import KILN, Kiln, Loop, kiln_config


def fire(**keys):
    return {"supervision": {"limits": {"fire": keys}}}


def limit(**keys):
    return {"supervision": {"limits": {"new": {"channel": "heat", **keys}}}}


def rows(consequences):
    return {"supervision": {"consequences": consequences}}


def hazard(*sources):
    return {"supervision": {"hazards": {"blaze": {"sources": list(sources)}}}}


def symptom(**keys):
    return {"diagnosis": {"symptoms": {"sooty": {"when": "smoke > 9", **keys}}}}


@pytest.mark.parametrize(
    ("changes", "key", "words"),
    [
        (fire(kind="trips"), "limits.fire.kind", "write 'trip'"),
        (fire(kind="blaze"), "limits.fire.kind", "has no row"),
        (symptom(kind="acident"), "symptoms.sooty.kind", "write 'accident'"),
        (symptom(rests_on=["smok"]), "symptoms.sooty.rests_on", "no channel named 'smok'"),
        (rows({"trip:fier": {"delay_s": 1}}), "trip:fier", "did you mean 'fire'"),
        (rows({"limit:fire": {"delay_s": 1}}), "limit:fire", "it is a subject of trip"),
        (rows({"sensor_failed:haet": {}}), "sensor_failed:haet", "did you mean 'heat'"),
        (rows({"smoky:smokey": {}}), "smoky:smokey", "did you mean 'smoky'"),
        (rows({"link_lost: plc": {}}), "link_lost: plc", "did you mean 'plc'"),
        (rows({"margin_exceeded:fuel_temperature": {}}), "fuel_temperature", "the subjects are: none"),
        (hazard("smoky:smoky", "trip:fier"), "blaze.sources.1", "did you mean 'fire'"),
        (hazard("smoky:smoky", "smoky:smoky"), "blaze.sources.1", "given twice"),
        (rows({"trip": {"latch": False}}), "trip.latch", "always latches"),
        (rows({"smoky:smoky": {"consequence": "shutdown", "latch": False}}), "smoky.latch", "always latches"),
        (rows({"smoky": {"escalate": {"to": "hold", "after_s": 5}}}), "escalate.to", "no stronger"),
        (limit(max=200), "new.max", "no reading can pass 200"),
        (limit(min=5, max=1500), "new.max", "heat reads from -10 to 200"),
        (limit(min=-10), "new.min", "no reading can fall below"),
        (limit(min=300), "limits.new", "always be broken"),
        (limit(), "limits.new", "neither"),
        (limit(min=10, max=20, deadband=5), "new.deadband", "never clear"),
        (limit(max=20, deadband=31), "new.deadband", "never clear"),
        (limit(max=20, when={"smoke": {"min": 500}}), "new.when.smoke", "no reading can be at least 500"),
        ({"guard": {"permissives": {"demand": {"heat": {"max": -20}}}}}, "demand.heat", "no reading"),
        (
            {"graph": {"nodes": {"low": {"arrive": {"smoke": {"min": 201}}}}}},
            "low.arrive.smoke",
            "no reading",
        ),
        ({"guard": {"shutdown": {"demand": 21}}}, "guard.shutdown.demand", "guard.run_back"),
        ({"guard": {"hold": {"demand": 10}}}, "guard.run_back.demand", "guard.hold"),
    ],
)
def test_a_slip_is_found(tmp_path, changes, key, words):
    (slip,) = find_slips(kiln_config(tmp_path, changes))
    assert slip.key.endswith(key) and words in slip.cause


@pytest.mark.parametrize(
    "changes",
    [
        {},
        limit(min=-10, max=199),
        limit(min=10, max=20, deadband=4.9),
        {"supervision": limit(max=9, kind="own")["supervision"] | {"consequences": {"own:new": {}}}},
        symptom(kind="own") | rows({"own": {"consequence": "hold"}}),
        rows({"smoky": {"latch": False}, "step_failed:low>high:fast": {}, "stale_input:demand": {}}),
        {"guard": {"shutdown": {"demand": 20}}},
    ],
)
def test_what_is_meant_is_no_slip(tmp_path, changes):
    assert find_slips(kiln_config(tmp_path, changes)) == []


def test_the_shipped_configurations_have_no_slip(request):
    assert find_slips(load_config()) == []
    assert reachability_notes(load_config().graph) == []
    assert find_slips(load_config(request.config.rootpath / "examples/embedded")) == []


def test_a_set_point_that_falls_as_it_uses_up_margin_is_judged_the_other_way(tmp_path):
    setpoints = copy.deepcopy(KILN["plant"]["setpoints"])
    setpoints[0]["increase"] = "down"
    (slip,) = find_slips(kiln_config(tmp_path, {"plant": {"setpoints": setpoints}}))
    assert slip.key == "guard.shutdown.demand"


def test_check_refuses_all_slips_at_once_with_their_files_and_lines(smr, tmp_path):
    content = copy.deepcopy(KILN)
    content["supervision"]["limits"]["fire"]["kind"] = "trips"
    (tmp_path / "diagnosis.yaml").write_text("symptoms:\n  sooty:\n    when: smoke > 9\n    kind: soot\n")
    text = yaml.safe_dump(content | {"diagnosis": "diagnosis.yaml"})
    (tmp_path / "controller.yaml").write_text(text)
    outcome = smr("check", tmp_path)
    line = [row.strip() for row in text.splitlines()].index("kind: trips") + 1
    assert outcome.status == 2
    assert f"controller.yaml, line {line}, supervision.limits.fire.kind" in outcome.err
    assert "diagnosis.yaml, line 4, symptoms.sooty.kind" in outcome.err


def test_a_controller_runs_with_slips_says_so_and_still_shuts_down_fully(tmp_path):
    loop = Loop(kiln_config(tmp_path, fire(kind="trips") | {"guard": {"shutdown": {"demand": 50}}}), Kiln(60))
    assert loop.run(10).state == "steady"
    assert [alarm.priority for alarm in loop.last.alarms if alarm.name.startswith("config_slip:")] != []
    assert {alarm.priority for alarm in loop.last.alarms} == {"high"}
    loop.kiln.smoke = 160
    assert loop.run(40).state == "shutdown"
    assert "trip:fire" in loop.active and loop.kiln.setpoints == (20, 0)


@pytest.mark.parametrize("kind", ["Trip", "trips", "tripped", "tirp"])
def test_a_misspelt_trip_acts_as_a_trip(tmp_path, kind):
    assert with_slips_mended(kiln_config(tmp_path, fire(kind=kind))).supervision.limits["fire"].kind == "trip"


@pytest.mark.parametrize("kind", ["drip", "trap", "strip", "trip_warning", "incident"])
def test_another_word_is_not_taken_for_a_shutdown_but_warns_loudly(tmp_path, kind):
    supervision = with_slips_mended(kiln_config(tmp_path, fire(kind=kind))).supervision
    rule = supervision.rule(supervision.limits["fire"].kind, "fire")
    assert (rule.consequence, rule.priority) == ("warn", "high")


def test_points_that_cannot_be_reached_or_left_are_reported():
    links = ["ab", "ba", "bc", "cb", "sa", "ce", "cx", "xy", "yx", "ii"]
    edges = [{"from": one, "to": other, "time": 1, "energy": 1, "overshoot": 1} for one, other in links]
    graph = GraphConfig.model_validate({"nodes": dict.fromkeys("abcsexyi"), "edges": edges})
    assert reachability_notes(graph) == [
        "the point s cannot be reached from any other point",
        "the point e cannot be left",
        "the group of points x, y cannot be left",
        "the point i cannot be reached from any other point",
        "the point i cannot be left",
    ]


def test_check_prints_the_graphs_notes_before_it_connects(smr, tmp_path):
    content = copy.deepcopy(KILN)
    content["graph"]["edges"] = [edge for edge in content["graph"]["edges"] if edge["to"] != "off"]
    content["plant"]["devices"]["plc"]["url"] = f"modbus-rtu://{tmp_path}/no-port"
    (tmp_path / "controller.yaml").write_text(yaml.safe_dump(content))
    assert "the point off cannot be reached" in smr("check", tmp_path).out
