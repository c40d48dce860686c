import pytest

from smr_edge.controller.controller import Controller
from smr_edge.core.errors import InputError
from support.kiln import Kiln, Loop, kiln_config


@pytest.fixture
def config(tmp_path):
    return kiln_config(tmp_path)


def climbing(config):
    loop = Loop(config)
    loop.ask("target", "high")
    return loop


def test_advisory_is_the_default_and_cannot_be_talked_into_writing(config):
    loop = Loop(config, authority=None)
    loop.ask("target", "high")
    assert not loop.ask("autonomous").accepted
    assert loop.run(400).plan.path == ("low", "mid", "high")
    assert loop.last.setpoints == (20.5, 1)
    assert loop.active == []
    assert not any(decision.command for decision in loop.decisions)


def test_autonomy_needs_its_fallbacks(config):
    bare = config.model_copy(update={"guard": config.guard.model_copy(update={"shutdown": {}})})
    with pytest.raises(InputError, match=r"guard\.shutdown"):
        Controller(bare, "autonomous")


def test_the_wrong_plant_gets_no_write(config):
    loop = climbing(config)
    loop.run(1.5)
    loop.kiln.identity, loop.kiln.smoke = 78, 160
    loop.run(10)
    assert not any(decision.command for decision in loop.decisions[4:])
    assert loop.active == ["wrong_plant:identity"]
    assert loop.last.readings.quality.all()
    loop.kiln.identity, loop.kiln.smoke = 77, 0
    assert loop.run(120).plan.path == ("high",)


def test_local_control_gets_the_heartbeat_alone_and_the_return_is_bumpless(config):
    loop = climbing(config)
    loop.run(4.5)
    loop.kiln.remote, loop.kiln.setpoints = False, (70.0, 1.0)
    assert loop.run(20).command.setpoints is None
    assert (loop.last.authority, loop.active) == ("advisory", ["local_control:plant"])
    loop.kiln.remote = True
    assert loop.cycle().command.setpoints == (70.5, 1)


def test_a_deliberate_hand_over_disarms_once(config):
    loop = Loop(config)
    loop.run(2)
    loop.ask("advisory")
    loop.run(5)
    assert [decision.command.controller_id for decision in loop.decisions if decision.command][-2:] == [1, 0]
    loop.ask("autonomous")
    assert loop.cycle().authority == "autonomous"


def test_a_hand_over_whose_write_is_lost_is_repeated(config):
    loop = Loop(config)
    loop.run(2)
    loop.ask("advisory")
    loop.kiln.owner = 1
    assert loop.cycle().command.controller_id == 0
    assert loop.cycle().command is None


def test_the_first_move_after_a_restart_is_one_period_of_ramp(config):
    loop = climbing(config)
    loop.run(4.5)
    loop.controller.restart(loop.controller.snapshot())
    loop.kiln.time_s += 8
    assert loop.cycle().setpoints[0] == 25.5


def test_the_heartbeat_stops_when_the_handshake_cannot_be_read(config):
    loop = Loop(config)
    loop.run(2)
    loop.kiln.identity = None
    assert loop.run(2).command is not None
    assert loop.run(2).command is None


@pytest.mark.parametrize(("second_id", "head_start_s"), [(2, 0), (2, 20), (1, 200)])
def test_of_two_boxes_one_writes_and_the_other_takes_over_when_it_dies(config, second_id, head_start_s):
    kiln = Kiln()
    first, second = Controller(config, "autonomous", 1), Controller(config, "autonomous", second_id)

    def run(boxes, duration_s):
        for _ in range(duration_s * 2):
            frame = kiln.frame()
            decisions = [box.step(frame) for box in boxes]
            for decision in decisions[::-1]:
                kiln.apply(decision.command)
            kiln.advance()
        return decisions if duration_s else []

    run([first], head_start_s)
    decisions = run([first, second], 30)
    assert [decision.authority for decision in decisions] == ["autonomous", "advisory"]
    assert decisions[1].alarms[0].name == "other_controller:heartbeat"
    assert run([second], 7)[0].authority == "autonomous"


def test_a_plant_that_moves_its_own_set_points_is_followed_not_fought(config):
    loop = climbing(config)
    loop.run(30)
    loop.kiln.setpoints = (30.0, 1.0)
    assert loop.cycle().setpoints == loop.run(60).setpoints == (30, 1)
    loop.ask("target", "high")
    assert loop.last.setpoints == (30.5, 1)


@pytest.mark.parametrize(("authority", "owner"), [("autonomous", 0), ("advisory", 1)])
def test_a_hand_over_that_came_while_blind_is_written_after_a_restart(config, authority, owner):
    loop = Loop(config)
    loop.run(2)
    loop.kiln.identity = None
    loop.run(10)
    loop.ask("advisory")
    saved, loop.controller = loop.controller.snapshot(), Controller(config, authority)
    loop.controller.restart(saved)
    assert loop.run(2).command is None and loop.kiln.owner == 1
    loop.kiln.identity = 77
    assert loop.run(2).command is None and loop.kiln.owner == owner
