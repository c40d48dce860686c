"""Only a person starts or raises a plant that the controller did not lower on purpose."""

import json
import tempfile
from pathlib import Path

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule, run_state_machine_as_test

from smr_edge.controller.controller import Controller
from smr_edge.core.decision import Inputs, Request
from smr_edge.core.findings import Fact
from support.kiln import Kiln, Loop, kiln_config

WATCHDOG_S = 30
LEVELS = {"off": (0, 0), "low": (20, 1), "mid": (60, 1), "high": (100, 1)}


def saved(controller):
    return json.loads(json.dumps(controller.snapshot()))


def scheduled(loop, target):
    return loop.ask("target", target, sender="the schedule", automatic=True)


@pytest.fixture
def config(tmp_path):
    return kiln_config(tmp_path, {"supervision": {"target": "high"}})


@pytest.fixture
def loop(config):
    loop = Loop(config, Kiln(heat=100))
    loop.run(2)
    return loop


@pytest.mark.parametrize("heat", [0, 60])
def test_a_box_with_no_state_does_not_rise_to_its_configured_target(config, heat):
    loop = Loop(config, Kiln(heat))
    assert loop.run(60).setpoints[0] == heat
    assert (loop.active, loop.last.plan.withheld) == (["target_withheld:high"], True)
    loop.ask("target", "high")
    assert (loop.run(200).setpoints[0], loop.active) == (100, [])


@pytest.mark.parametrize("left_at", [(0.0, 0.0), (60.0, 1.0)])
def test_what_was_lowered_during_an_outage_stays_down_with_an_alarm(loop, config, left_at):
    loop.ask("target", "high")
    loop.kiln.setpoints, loop.kiln.heat = left_at, left_at[0]
    later = Loop(config, loop.kiln)
    later.controller.restart(saved(loop.controller))
    later.run(5)
    later.ask("reset")
    assert "until a person" in scheduled(later, "high").message
    assert later.run(60).setpoints == left_at
    assert later.active == ["lowered_elsewhere:plant", "target_withheld:high"]
    assert f"demand from 100 to {left_at[0]:g}" in later.last.alarms[0].message


def test_a_local_operator_who_lowers_in_steps_too_small_to_notice_is_not_overruled(loop):
    loop.kiln.remote = False
    for step in range(100):
        loop.kiln.setpoints = (100 - 0.05 * step, 1.0)
        loop.cycle()
    loop.kiln.remote = True
    assert loop.run(30).setpoints[0] == pytest.approx(95.05)


def test_the_alarm_ends_when_the_local_operator_goes_back_up(loop):
    for demand in (60.0, 100.0):
        loop.kiln.remote, loop.kiln.setpoints = False, (demand, 1.0)
        loop.run(2)
    assert loop.active == ["local_control:plant"]


def test_a_schedule_leaves_a_shutdown_that_it_planned_even_after_a_kill_on_the_way_down(loop, config):
    scheduled(loop, "off")
    loop.run(10)
    state = saved(loop.controller)
    loop.run(4)
    later = Loop(config, loop.kiln)
    later.controller.restart(state)
    assert later.run(150).setpoints == (0, 0)
    scheduled(later, "high")
    assert later.run(200).setpoints == (100, 1)
    assert later.events("alarm") == []


def test_a_schedule_does_not_undo_an_operators_shutdown_nor_does_a_smaller_request_allow_more(loop):
    loop.ask("shutdown")
    loop.run(20)
    loop.ask("reset")
    scheduled(loop, "high")
    assert loop.run(30).setpoints == (0, 0)
    loop.ask("target", "low")
    loop.run(40)
    scheduled(loop, "high")
    assert loop.run(60).setpoints == (20, 1)


@pytest.mark.parametrize("doubt", ["absence", "old backup", "lost state"])
def test_a_planned_shutdown_is_not_left_by_a_box_that_may_have_missed_something(loop, config, doubt):
    scheduled(loop, "off")
    loop.run(150)
    state = saved(loop.controller)
    loop.run(60 if doubt == "old backup" else 1)
    loop.kiln.time_s += 700 if doubt == "absence" else 0
    later = Loop(config, loop.kiln)
    later.controller.restart(state)
    later.facts = (Fact("state_lost", "journal", "damaged"),) if doubt == "lost state" else ()
    later.cycle()
    later.facts = ()
    later.cycle()
    later.ask("reset")
    scheduled(later, "high")
    assert later.run(30).setpoints == (0, 0)


def test_a_hand_over_and_a_blind_spell_do_not_void_a_persons_target(config):
    loop = Loop(config)
    loop.ask("target", "high")
    loop.ask("advisory")
    loop.run(10)
    loop.kiln.unread = {0, 1}
    loop.run(2)
    loop.kiln.unread = set()
    assert "move the plant to high" in loop.ask("autonomous").message
    assert loop.run(200).setpoints == (100, 1)


def test_a_set_point_that_is_lowered_while_another_does_not_read_back_stays_down(loop):
    loop.ask("target", "high")
    loop.kiln.unread, loop.kiln.setpoints = {1}, (60.0, 1.0)
    loop.run(1)
    loop.kiln.unread = set()
    assert loop.run(30).setpoints == (60, 1)


def test_a_permit_that_was_saved_for_fewer_set_points_begins_where_the_plant_is(config):
    loop = Loop(config)
    loop.ask("target", "high")
    state = saved(loop.controller)
    state["output"]["permit"]["state"]["ceiling"].pop()
    loop.controller.restart(state)
    assert loop.run(10).setpoints == (20.5, 1)


class TwoBoxes(RuleBasedStateMachine):
    """`allowed` comes from the story alone: where others left the plant, and what people asked for since."""

    def __init__(self, config):
        super().__init__()
        self.config = config
        self.boxes = {1: Controller(config, "autonomous", 1), 2: None}
        self.states, self.backups, self.cut_off = {}, {}, set()
        self.beat_s = 0.0

    @initialize(start=st.sampled_from(list(LEVELS)))
    def begin(self, start):
        self.kiln, self.allowed = Kiln(LEVELS[start][0]), LEVELS[start]
        self.wait(2)

    def scan(self, box_id=None, request=None):
        kiln = self.kiln
        for each, box in self.boxes.items():
            if box is None:
                continue
            frame = kiln.frame()
            if each in self.cut_off:
                frame.readbacks, frame.handshake = (float("nan"),) * 2, type(frame.handshake)()
            decision = box.step(frame, Inputs((request,) if each == box_id else ()))
            if (
                each == box_id
                and request.action == "target"
                and not request.automatic
                and decision.replies[0][0]
            ):
                self.allowed = tuple(map(max, self.allowed, LEVELS[request.subject]))
            if decision.command and each not in self.cut_off:
                before, self.beat_s = kiln.setpoints, kiln.time_s
                kiln.apply(decision.command)
                assert all(
                    new <= max(old, most)
                    for new, old, most in zip(kiln.setpoints, before, self.allowed, strict=True)
                )
                if decision.state == "shutdown" and decision.command.setpoints:
                    self.allowed = (0, 0)
        if kiln.owner and kiln.time_s - self.beat_s > WATCHDOG_S and kiln.setpoints != (0, 0):
            kiln.setpoints = self.allowed = (0.0, 0.0)
        kiln.advance()

    @rule(duration_s=st.sampled_from([1, 8, 35]))
    def wait(self, duration_s):
        for _ in range(2 * duration_s):
            self.scan()

    @rule(box_id=st.sampled_from([1, 2]), point=st.sampled_from(list(LEVELS)), automatic=st.booleans())
    def ask_for(self, box_id, point, automatic):
        self.scan(box_id, Request("target", point, automatic=automatic))

    @rule(
        box_id=st.sampled_from([1, 2]),
        action=st.sampled_from(["shutdown", "reset", "advisory", "autonomous"]),
    )
    def operate(self, box_id, action):
        self.scan(box_id, Request(action))
        self.wait(1)

    @rule(box_id=st.sampled_from([1, 2]))
    def kill(self, box_id):
        if self.boxes[box_id]:
            self.states[box_id], self.boxes[box_id] = saved(self.boxes[box_id]), None

    @rule(box_id=st.sampled_from([1, 2]))
    def back_up(self, box_id):
        if self.boxes[box_id]:
            self.backups[box_id] = saved(self.boxes[box_id])
            self.wait(4)  # a copy that is as fresh as the last save is no different from a kill

    @rule(box_id=st.sampled_from([1, 2]), source=st.sampled_from(["state", "backup", "nothing"]))
    def start(self, box_id, source):
        self.kill(box_id)
        self.boxes[box_id] = Controller(self.config, "autonomous", box_id)
        if state := {"state": self.states, "backup": self.backups, "nothing": {}}[source].get(box_id):
            self.boxes[box_id].restart(state, unsaved_s=1)

    @rule(box_id=st.sampled_from([1, 2]))
    def cut_or_mend_link(self, box_id):
        self.cut_off ^= {box_id}

    @rule(level=st.sampled_from(["off", "low", "mid"]))
    def lower_locally(self, level):
        if LEVELS[level][0] < self.kiln.setpoints[0] - 5:
            self.kiln.remote = False
            self.kiln.setpoints = self.allowed = tuple(map(float, LEVELS[level]))
            self.wait(1)
            self.kiln.remote = True

    def teardown(self):
        self.cut_off = set()
        if hasattr(self, "kiln"):
            for box_id in self.boxes:
                self.scan(box_id, Request("reset"))
                self.scan(box_id, Request("target", "high", automatic=True))
            self.wait(10)


def test_no_sequence_of_kills_outages_and_hand_overs_starts_the_plant_unasked():
    with tempfile.TemporaryDirectory() as folder:
        changes = {"supervision": {"target": "high"}, "guard": {"longest_absence_s": WATCHDOG_S}}
        config = kiln_config(Path(folder), changes)
    run_state_machine_as_test(
        lambda: TwoBoxes(config), settings=settings(max_examples=60, stateful_step_count=20)
    )


@pytest.mark.parametrize(("waited_s", "starts"), [(5, True), (610, False)])
def test_an_old_request_for_advice_does_not_start_the_plant(config, waited_s, starts):
    loop = Loop(config, Kiln(heat=0), "advisory")
    assert loop.ask("target", "high").accepted
    assert loop.run(waited_s).plan.edges
    state, loop.controller = saved(loop.controller), Controller(config, "autonomous")
    loop.controller.restart(state)
    assert (loop.run(30).setpoints != (0, 0)) == starts
    assert loop.active == ([] if starts else ["target_withheld:high"])
