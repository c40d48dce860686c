"""The stage that docs/contributing.md adds, taken from that page."""

import json
import re
import sys
from pathlib import Path
from types import ModuleType

import pytest
import yaml

from smr_edge.controller.controller import Controller
from smr_edge.core.errors import InputError
from smr_edge.journal.setup import Setup
from smr_edge.stages import registry
from smr_edge.stages.stage import Restraint
from support.kiln import Loop, kiln_config

PAGE = (Path(__file__).parents[3] / "docs/contributing.md").read_text()
SOURCE, LINE, SECTION_TEXT = re.findall(r"```\w+\n(.*?)```", PAGE, re.DOTALL)[:3]
SECTION = yaml.safe_load(SECTION_TEXT)


@pytest.fixture(autouse=True)
def rise(monkeypatch):
    module = ModuleType("smr_edge.stages.rise")
    monkeypatch.setitem(sys.modules, module.__name__, module)
    exec(SOURCE, module.__dict__)
    monkeypatch.setattr(registry, "STAGE_CLASSES", (*registry.STAGE_CLASSES, LINE.strip(' ",\n')))
    return module.RiseStage


def test_its_fact_has_its_own_rule_and_its_state_is_saved(tmp_path):
    loop = Loop(kiln_config(tmp_path, SECTION))
    loop.ask("target", "high")
    assert (loop.run(5).state, loop.active) == ("hold", ["rise_too_fast:heat"])
    twin = Controller(loop.controller.config, "autonomous")
    twin.restore(json.loads(json.dumps(loop.controller.snapshot())))
    assert twin.step(loop.kiln.frame()).findings.reports == loop.cycle().findings.reports != {}


def test_a_user_can_change_its_rule(tmp_path):
    row = {"supervision": {"consequences": {"rise_too_fast": {"consequence": "warn"}}}}
    loop = Loop(kiln_config(tmp_path, SECTION | row))
    loop.ask("target", "high")
    assert (loop.run(5).state, loop.last.alarms[0].priority) == ("transition", "medium")


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        (
            {"stages": {"rise": {"channel": "heat", "most_per_s": 1, "most": 2}}},
            "stages.rise.most: unknown key",
        ),
        ({"stages": {"raise": {}}}, "no stage with a section named 'raise'"),
        (SECTION | {"supervision": {"consequences": {"rise_fast": {}}}}, "no kind of fact named 'rise_fast'"),
    ],
)
def test_a_misspelling_is_refused(tmp_path, changes, cause):
    with pytest.raises(InputError, match=cause):
        Controller(kiln_config(tmp_path, changes))


def test_a_change_of_its_section_restarts_it_alone(tmp_path):
    before = Setup.of(kiln_config(tmp_path, SECTION))
    after = Setup.of(kiln_config(tmp_path, {"stages": {"rise": {"channel": "smoke", "most_per_s": 1}}}))
    assert after.changed_stages(before.stage_digests) == ["rise"]


@pytest.mark.parametrize(("share", "moved"), [(0.25, 2.5), (0.0, 0.0), (-1.0, 0.0), (3.0, 10.0)])
def test_a_stage_can_slow_a_move_but_not_hasten_it(tmp_path, rise, share, moved):
    rise.review_move = lambda self, move, findings: Restraint(share, "it says so")
    loop = Loop(kiln_config(tmp_path, {"stages": {"rise": {"channel": "heat", "most_per_s": 9}}}))
    loop.ask("target", "mid")
    assert loop.run(9.5).setpoints[0] == pytest.approx(20 + moved)
    assert ("it says so" in loop.last.reason) == (share < 1)
