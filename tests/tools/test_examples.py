import runpy
from pathlib import Path


def test_the_embedded_controller_takes_the_tank_to_its_target(capsys):
    ended = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "embedded" / "run.py"))
    assert 79 < ended["temperature_c"] < 81 and not ended["decision"].alarms
    assert "arrived at hot" in capsys.readouterr().out
