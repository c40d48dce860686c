"""The example plant keeps to docs/plc.md. tests/install/test_guides.py runs it over a socket."""

import runpy
from pathlib import Path
from types import SimpleNamespace

import pytest

FOLDER = Path(__file__).parents[2] / "examples" / "heat_pipe"
with pytest.MonkeyPatch.context() as patch:
    patch.syspath_prepend(FOLDER)
    example = SimpleNamespace(**runpy.run_path(str(FOLDER / "plant.py")))


def command(plc, power_kw, controller, beat):
    return plc.write(0, [*example.words("f", power_kw), *example.words("f", 0.5), 1, controller, beat])


def after(plc, seconds):
    for _ in range(seconds):
        plc.scan()
    return plc.demands()[0]


@pytest.fixture
def plc():
    plc = example.Plc()
    plc.write(example.REMOTE, [1])
    return plc


def test_it_shares_no_code_with_the_project():
    assert [path.name for path in sorted(FOLDER.glob("*.py")) if "smr_" not in path.read_text()] == [
        "panel.py",
        "plant.py",
        "reactor.py",
    ]


def test_a_silent_controller_ends_in_a_shutdown_unless_it_handed_over(plc):
    command(plc, 200, 7, 1)
    assert after(plc, example.SHUT_DOWN_AFTER_S) == pytest.approx(200, abs=0.1)
    assert after(plc, 1) == 0
    command(plc, 200, 0, 1)
    assert after(plc, example.SHUT_DOWN_AFTER_S + 1) == 200


def test_local_control_ignores_set_points_and_returns_without_a_bump(plc):
    command(plc, 200, 7, 1)
    after(plc, 1)
    plc.write(example.REMOTE, [0])
    command(plc, 300, 7, 2)
    assert after(plc, 1) == 200
    plc.write(example.REMOTE, [1])
    assert after(plc, 1) == 200


def test_bad_writes_are_refused(plc):
    assert command(plc, 401, 7, 1) and command(plc, float("nan"), 7, 1) and plc.write(1, [0])
    assert after(plc, 1) == 80


def test_the_protection_trips_whatever_is_written(plc):
    plc.write(example.DRYOUT, [1000])
    for beat in range(20):
        command(plc, 200, 7, beat)
        after(plc, 1)
    assert plc.tripped and plc.reactor.power_kw < 10
