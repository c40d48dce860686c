import asyncio

from smr_sim.scenario import load_scenario, shipped_scenarios
from smr_tools.demo import show


def test_the_demo_goes_to_full_power_and_meets_its_fault(smr, monkeypatch):
    monkeypatch.setattr(show, "_LEAST_LIMIT_S", 900)  # for a busy machine
    outcome = smr("demo", "--protocol", "modbus", "--duration", 15)
    assert outcome.status == 0, outcome
    seen = ("steady: at full_power", "alarm accident:turbine_trip", "  shutdown: ")
    for words in ("Operator console: http://127.0.0.1:", *seen):
        assert words in outcome.out


def test_the_demo_fails_if_the_plant_does_not_do_what_was_asked(smr, monkeypatch):
    hurried = load_scenario(shipped_scenarios()["demo"]).model_copy(update={"duration_s": 20})
    monkeypatch.setattr(show, "load_scenario", lambda path: hurried)
    outcome = smr("demo", "--protocol", "modbus", "--duration", 1)
    assert outcome.status == 1
    assert "FAILED   expected: the plant is at full_power" in outcome.out


def test_a_fault_injected_by_hand_is_named_and_is_no_failure(smr, monkeypatch):
    hurried = load_scenario(shipped_scenarios()["demo"]).model_copy(update={"duration_s": 20})
    monkeypatch.setattr(show, "load_scenario", lambda path: hurried)

    async def use_the_console(box, display, browser):
        while box.client is None:
            await asyncio.sleep(0.05)
        await asyncio.to_thread(box.client.call, "POST", "/api/faults", {"inject": {"kind": "fouling"}})
        await asyncio.to_thread(box.client.request, "hold")

    monkeypatch.setattr(show, "_offer_console", use_the_console)
    outcome = smr("demo", "--protocol", "modbus", "--duration", 2)
    assert outcome.status == 0 and "FAILED" not in outcome.out
    for words in ("not met  expected: the plant is at full_power", "  injected fouling", "  requested hold"):
        assert words in outcome.out
    assert "requested target" not in outcome.out
