from smr_sim.scenario import load_scenario, shipped_scenarios
from smr_tools.demo import show


def test_the_demo_flies_to_full_power_and_meets_its_fault(smr):
    outcome = smr("demo", "--protocol", "modbus", "--duration", 15)
    assert outcome.status == 0, outcome
    for words in ("Operator console: http://127.0.0.1:", "steady: at full_power", "shutdown: accident:"):
        assert words in outcome.out


def test_the_demo_fails_if_the_plant_does_not_do_what_was_asked(smr, monkeypatch):
    hurried = load_scenario(shipped_scenarios()["demo"]).model_copy(update={"duration_s": 20})
    monkeypatch.setattr(show, "load_scenario", lambda path: hurried)
    outcome = smr("demo", "--protocol", "modbus", "--duration", 1)
    assert outcome.status == 1
    assert "FAILED  the plant is at full_power" in outcome.out
