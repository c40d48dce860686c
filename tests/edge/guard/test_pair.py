"""Two boxes on one plant: one writes, and the other takes over with all that the first knew."""

import tempfile
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule, run_state_machine_as_test

from smr_edge.controller.controller import Controller
from smr_edge.core.decision import Request, ScheduleRow
from smr_edge.core.findings import Fact
from smr_edge.core.frame import Command
from support.kiln import KILN, Kiln, Loop, kiln_config
from support.pair import Pair, running_pair, saved

WATCHDOG_S = 30
LEVELS = {"off": (0, 0), "low": (20, 1), "mid": (60, 1), "high": (100, 1)}


@pytest.fixture(scope="module")
def config(tmp_path_factory):
    return kiln_config(tmp_path_factory.mktemp("kiln"))


@pytest.fixture
def pair(config):
    return running_pair(config)


@pytest.mark.parametrize(("start", "target", "step"), [(20, "high", 0.5), (100, "low", -0.5)])
def test_the_standby_finishes_a_move_from_where_the_dead_box_left_it(config, start, target, step):
    pair = running_pair(config, Kiln(start))
    pair.ask(1, "target", target)
    pair.run(9)
    pair.partitioned = True  # its last two reports are never sent
    pair.run(1)
    pair.kill(1)
    pair.run(140)
    (stopped_s, last), (resumed_s, first) = pair.setpoint_writes(1)[-1], pair.setpoint_writes(2)[0]
    assert resumed_s - stopped_s <= 5
    assert first == (last[0] + step, 1)
    assert pair.kiln.setpoints == LEVELS[target]
    assert pair.boxes[2].active_alarms == ["peer_lost:peer"]


def test_holds_blocks_bypasses_and_acknowledgements_last_on_a_box_with_another_clock(pair):
    pair.kiln.smoke = 60
    pair.run(1)
    pair.ask(1, "acknowledge")
    pair.ask(1, "bypass", "smoky:smoky", duration_s=100)
    pair.ask(1, "block", "low>mid")
    pair.ask(1, "hold", sender="ada")
    pair.run(30)
    pair.kill(1)
    pair.run(10)
    last = pair.boxes[2].last
    smoky = next(alarm for alarm in last.alarms if alarm.name == "smoky:smoky")
    assert (last.authority, last.state, last.held_by) == ("autonomous", "hold", "ada")
    assert [edge for edge, _ in last.plan.blocked] == ["low>mid"]
    assert smoky.acknowledged
    assert smoky.bypassed_until_s - last.time_s == pytest.approx(59, abs=1)
    assert last.time_s - smoky.since_s == pytest.approx(42.5, abs=1)
    pair.run(60)
    assert pair.boxes[2].last.state == "run_back"


def test_a_dated_schedule_goes_on_at_the_right_time_after_a_takeover(tmp_path):
    pair = running_pair(kiln_config(tmp_path, {"dispatch": {"setpoint": "demand"}}), Kiln(100))
    rows = (ScheduleRow(0, "100"), ScheduleRow(100, "90"))
    assert pair.ask(1, "schedule", rows=rows, from_now=True).accepted
    pair.run(10)
    pair.kill(1)
    pair.run(60)
    assert pair.kiln.setpoints == (100, 1)
    pair.run(50)
    assert pair.kiln.setpoints == (90, 1)


def test_a_latch_whose_cause_has_gone_is_kept(pair):
    pair.kiln.smoke = 160
    pair.run(12)
    pair.kiln.smoke = 0
    pair.run(12)
    pair.kill(1)
    pair.run(10)
    assert "latched" in pair.ask(2, "target", "low").message
    assert pair.ask(2, "reset").accepted


def test_the_standby_refuses_commands_and_says_where_control_is(pair):
    assert pair.ask(2, "target", "high") == (
        False,
        "this box is the standby, and nothing was done; send it to controller 1 at box1",
    )
    assert "NOT being shut down" in pair.ask(2, "shutdown").message
    pair.partitioned = True
    pair.run(6)
    assert "controller 1 at box1" in pair.ask(2, "hold").message
    assert pair.ask(2, "acknowledge").accepted
    assert pair.kiln.setpoints == (20, 1)


def test_a_partition_changes_nothing_at_the_plant_and_a_takeover_after_it_raises_nothing(pair):
    pair.ask(1, "target", "high")
    pair.partitioned = True
    pair.run(20)
    assert [box.active_alarms for box in pair.boxes.values()] == [["peer_lost:peer"]] * 2
    assert {by for _, by, _ in pair.writes} == {1}
    pair.kill(1)
    left_at = pair.kiln.setpoints
    pair.run(30)
    assert pair.boxes[2].last.authority == "autonomous"
    assert pair.kiln.setpoints == left_at != LEVELS["high"]
    assert "does not have its latest state" in pair.boxes[2].last.reason
    pair.ask(2, "target", "high")
    pair.run(100)
    assert pair.kiln.setpoints == LEVELS["high"]


def test_a_standby_that_was_blind_when_the_reports_stopped_judges_by_the_first_heartbeat_it_sees(pair):
    pair.ask(1, "target", "high")
    pair.run(1)
    pair.blind, pair.partitioned = {2}, True
    pair.run(10)
    pair.kill(1)
    pair.blind, left_at = set(), pair.kiln.setpoints
    pair.run(20)
    assert (pair.roles, pair.kiln.setpoints) == ({2: "active"}, left_at)


def test_what_someone_lowers_during_the_takeover_stays_down(pair):
    pair.ask(1, "target", "high")
    pair.run(30)
    pair.kill(1)
    pair.kiln.setpoints = (20.0, 1.0)
    pair.run(30)
    assert pair.kiln.setpoints == (20, 1)
    assert "lowered_elsewhere:plant" in pair.boxes[2].active_alarms


@pytest.mark.parametrize("away_s", [0, 1, 2.5, 3, 3.5, 20])
def test_a_returning_box_becomes_the_standby(pair, away_s):
    pair.ask(1, "target", "high")
    pair.kill(1)
    pair.run(away_s)
    returned_s = pair.kiln.time_s
    pair.start(1, pair.states[1])
    pair.run(120)
    assert pair.roles == {1: "standby", 2: "active"}
    assert not [at_s for at_s, by, _ in pair.writes if by == 1 and at_s >= returned_s]
    assert (pair.kiln.setpoints, pair.boxes[1].active_alarms) == (LEVELS["high"], [])


@pytest.mark.parametrize("partitioned", [False, True])
def test_after_a_power_cut_the_box_with_the_later_state_prevails(pair, partitioned):
    pair.kill(2)
    pair.ask(1, "hold", sender="ada")
    pair.kill(1)
    pair.partitioned = partitioned
    pair.start(2, pair.states[2])
    pair.start(1, pair.states[1])
    pair.run(15)
    assert (pair.roles, pair.boxes[1].last.held_by) == ({1: "active", 2: "standby"}, "ada")


def test_of_two_boxes_that_claim_at_once_only_one_ever_writes_set_points(config):
    pair = Pair(config)
    pair.partitioned = True
    pair.start(1)
    pair.start(2)
    pair.run(20)
    assert [by for _, by, _ in pair.writes[:3]] == [1, 2, 2]
    assert (pair.setpoint_writes(1), pair.roles) == ([], {1: "standby", 2: "active"})


def test_a_box_that_loses_the_plant_loses_control_and_does_not_take_it_back(pair):
    pair.blind = {1}
    pair.run(8)
    assert pair.roles == {1: "standby", 2: "active"}
    pair.blind, pair.writes = set(), []
    pair.run(10)
    assert {by for _, by, _ in pair.writes} == {2}


def test_a_switch_over_passes_a_move_on_and_back(pair):
    pair.ask(1, "target", "high")
    for old, new in ((1, 2), (2, 1)):
        pair.run(5)
        pair.writes = []
        assert pair.ask(old, "switch_over").accepted
        pair.run(5)
        ((stopped_s, last),), (resumed_s, first) = pair.setpoint_writes(old), pair.setpoint_writes(new)[0]
        assert (resumed_s - stopped_s, first) == (2.5, (last[0] + 0.5, 1))
        assert pair.roles == {old: "standby", new: "active"}
    assert not [event for box in pair.boxes.values() for event in box.events if event.kind == "alarm"]


def test_a_switch_over_that_is_not_taken_up_is_taken_back(pair):
    pair.ask(1, "target", "high")
    pair.kill(2)
    assert pair.ask(1, "switch_over").accepted
    pair.run(110)
    assert (pair.roles, pair.kiln.setpoints) == ({1: "active"}, LEVELS["high"])
    assert pair.ask(1, "switch_over") == (False, "the standby at box2 does not answer")
    assert Loop(pair.config).ask("switch_over") == (False, "this box has no peer")


def test_a_standby_that_could_not_take_over_is_an_alarm_on_both_and_is_not_given_control(pair):
    pair.facts[2] = (Fact("link_lost", "plc", "no answer"),)
    pair.run(7)
    assert [box.active_alarms for box in pair.boxes.values()] == [["standby_unfit:peer"]] * 2
    assert pair.ask(1, "switch_over") == (False, "the standby is not fit to take over: no answer")
    pair.facts[2] = ()
    pair.start(2, authority="advisory")
    pair.run(2)
    assert "advisory authority" in pair.ask(1, "switch_over").message


@pytest.mark.parametrize("damage", [{"version": 99}, {"supervisor": {"state": {"phase": "hold"}}}])
def test_a_state_that_cannot_be_read_is_left_whole(pair, damage):
    pair.ask(1, "target", "mid")
    pair.run(1)
    standby = pair.boxes[2]
    standby.inbox = replace(standby.inbox, state=standby.inbox.state | damage)
    pair.scan()
    assert (standby.last.pair.following, standby.last.state) == (False, "transition")
    assert "cannot read its peer's state" in pair.boxes[1].inbox.unfit[0]


def test_a_permit_for_other_set_points_is_not_taken_over(pair, tmp_path):
    swapped = kiln_config(tmp_path, {"plant": {"setpoints": KILN["plant"]["setpoints"][::-1]}})
    pair.ask(1, "target", "high")
    pair.start(2, config=swapped)
    pair.run(2)
    assert pair.boxes[2].last.plan.target == "high"
    assert not pair.boxes[2].controller.output.permit.state.by_person


@pytest.mark.parametrize("partitioned", [False, True])
def test_a_hand_over_binds_both_boxes_until_either_takes_the_plant_back(pair, partitioned):
    pair.partitioned = partitioned
    pair.ask(1, "advisory")
    pair.run(20)
    assert (pair.kiln.owner, pair.setpoint_writes(2)) == (0, [])
    pair.ask(1, "autonomous")
    pair.run(5)
    assert pair.roles == {1: "active", 2: "standby"}
    pair.kill(1)
    pair.run(6)
    assert pair.boxes[2].last.authority == "autonomous"


def test_while_the_plant_is_handed_over_one_box_takes_requests_and_the_other_keeps_them(pair):
    pair.ask(1, "advisory")
    pair.run(2)
    pair.ask(1, "switch_over")
    pair.run(3)
    assert pair.ask(2, "hold", sender="ada").accepted
    pair.kill(2)
    pair.run(5)
    assert pair.ask(1, "block", "low>mid").accepted
    pair.start(2, pair.states[2])
    pair.run(20)
    assert (pair.roles, pair.kiln.owner) == ({1: "active", 2: "standby"}, 0)
    assert (pair.boxes[2].last.held_by, len(pair.boxes[2].last.plan.blocked)) == ("ada", 1)


def test_a_plc_that_has_restarted_is_no_hand_over(pair):
    pair.kill(1)
    pair.kiln.owner = pair.kiln.beat = 0
    pair.run(8)
    assert pair.boxes[2].last.authority == "autonomous"


def test_a_third_controller_is_an_alarm_and_both_boxes_keep_off(pair):
    pair.writes = []
    for beat in range(30):
        pair.kiln.apply(Command(None, 9, beat))
        pair.scan()
    assert not pair.writes
    assert "other_controller:heartbeat" in pair.boxes[1].active_alarms
    assert "controller 9 in control" in pair.ask(1, "hold").message


def test_a_box_that_ran_alone_gains_a_standby_without_a_pause(config):
    loop = Loop(config)
    loop.ask("target", "high")
    loop.run(5)
    pair = Pair(config, loop.kiln)
    pair.start(1).controller = loop.controller
    pair.start(2)
    pair.run(5)
    assert (len(pair.setpoint_writes(1)), pair.boxes[2].last.plan.target) == (10, "high")
    alone = Controller(config, "autonomous", 2)
    alone.restart(saved(pair.boxes[2].controller))
    assert alone.step(pair.kiln.frame()).pair is None


def test_a_request_during_a_claim_says_so(config):
    pair = Pair(config)
    pair.blind = {1}
    pair.start(1)
    assert "changing hands" in pair.ask(1, "hold").message
    pair.run(3)
    pair.blind = set()
    assert "still claiming" in pair.ask(1, "hold").message


class PairedBoxes(RuleBasedStateMachine, Pair):
    """`allowed` comes from the story alone: where others left the plant, and what people asked for since."""

    def __init__(self, config):
        RuleBasedStateMachine.__init__(self)
        Pair.__init__(self, config)
        self.backups, self.beat_s = {}, 0.0
        self.claimed_s = {}  # since when the plant has had no other box's write

    @initialize(start=st.sampled_from(list(LEVELS)))
    def begin(self, start):
        self.kiln, self.allowed = Kiln(LEVELS[start][0]), LEVELS[start]
        self.start(1)
        self.start(2)
        self.wait(4)

    def write(self, box_id, decision):
        kiln, command, before = self.kiln, decision.command, self.kiln.setpoints
        self.claimed_s = {box_id: self.claimed_s.get(box_id, kiln.time_s)}
        assert not command.setpoints or kiln.time_s - self.claimed_s[box_id] >= 1, "two boxes write"
        self.beat_s = kiln.time_s
        super().write(box_id, decision)
        if decision.replies and decision.replies[0].accepted and self.granted:
            self.allowed = tuple(map(max, self.allowed, self.granted))
        limits = zip(kiln.setpoints, before, self.allowed, strict=True)
        assert all(new <= max(old, most) for new, old, most in limits), "started unasked"
        if decision.state == "shutdown" and command.setpoints:
            self.allowed = (0, 0)

    granted = None

    @rule(duration_s=st.sampled_from([0.5, 3, 8, 35]))
    def wait(self, duration_s):
        for _ in range(round(2 * duration_s)):
            self.scan()
            if self.kiln.owner and self.kiln.time_s - self.beat_s > WATCHDOG_S and any(self.kiln.setpoints):
                self.kiln.setpoints = self.allowed = (0.0, 0.0)

    def ask_each(self, request):
        """As a person would: the refusal of a standby sends them to the other box."""
        return any(self.ask(box_id, *request).accepted for box_id in list(self.boxes))

    @rule(point=st.sampled_from(list(LEVELS)), automatic=st.booleans())
    def ask_for(self, point, automatic):
        self.granted = None if automatic else LEVELS[point]
        if self.ask_each(Request("target", point, automatic=automatic)) and self.granted:
            self.allowed = tuple(map(max, self.allowed, self.granted))
        self.granted = None

    @rule(action=st.sampled_from(["shutdown", "reset", "advisory", "autonomous", "switch_over"]))
    def operate(self, action):
        self.ask_each(Request(action))
        self.wait(1)

    @rule(box_id=st.sampled_from([1, 2]))
    def kill_box(self, box_id):
        self.kill(box_id)

    @rule(box_id=st.sampled_from([1, 2]))
    def back_up(self, box_id):
        if box_id in self.boxes:
            self.backups[box_id] = saved(self.boxes[box_id].controller)
            self.wait(4)  # a copy that is as fresh as the last save is no different from a kill

    @rule(box_id=st.sampled_from([1, 2]), source=st.sampled_from(["state", "backup", "nothing"]))
    def start_box(self, box_id, source):
        self.kill(box_id)
        self.start(box_id, {"state": self.states, "backup": self.backups, "nothing": {}}[source].get(box_id))

    @rule(box_id=st.sampled_from([1, 2]))
    def cut_or_mend_plant_link(self, box_id):
        self.blind ^= {box_id}

    @rule()
    def cut_or_mend_peer_link(self):
        self.partitioned = not self.partitioned

    @rule(level=st.sampled_from(["off", "low", "mid"]))
    def lower_locally(self, level):
        if LEVELS[level][0] < self.kiln.setpoints[0] - 15:
            self.kiln.remote = False
            self.kiln.setpoints = self.allowed = tuple(map(float, LEVELS[level]))
            self.wait(1)
            self.kiln.remote = True

    def teardown(self):
        """Once all is mended, one box is active and the other follows, and nothing starts by itself."""
        if not hasattr(self, "allowed"):
            return
        self.blind, self.partitioned = set(), False
        for box_id in {1, 2} - self.boxes.keys():
            self.start(box_id, self.states.get(box_id))
        self.wait(13)
        assert sorted(box.last.pair[:2] for box in self.boxes.values()) == [
            ("active", False),
            ("standby", True),
        ]
        self.ask_each(Request("reset"))
        self.ask_for("high", automatic=True)
        self.wait(4)


def test_no_sequence_of_kills_and_partitions_gives_two_writers_or_an_unasked_start():
    with tempfile.TemporaryDirectory() as folder:
        changes = {"supervision": {"target": "high"}, "guard": {"longest_absence_s": WATCHDOG_S}}
        config = kiln_config(Path(folder), changes)
    run_state_machine_as_test(
        lambda: PairedBoxes(config), settings=settings(max_examples=25, stateful_step_count=20)
    )
