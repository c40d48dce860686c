"""The reference plant's console, with the demo's fault panel."""

import asyncio

from smr_edge.config.controller import load_config
from smr_sim.faults import Fault
from smr_sim.plant import Plant
from smr_tools.fault_panel.injector import serve_injector
from smr_tools.fault_panel.routes import panel_routes
from support.browser import chromium
from support.station import station, until


def test_a_fault_injected_from_the_page_reaches_the_plant_and_shows_on_the_mimic(tmp_path):
    other_sensor = Fault(kind="sensor_dropout", target="outdoor_temp_c")
    later = Fault(kind="turbine_trip", onset_s=9000)
    plant, state, changes = Plant(faults=[other_sensor, later]), tmp_path / "state", []

    async def attend():
        async with serve_injector(plant, state, changes.append):
            await asyncio.Event().wait()

    with (
        station(load_config(), plant, state, 5, extra=panel_routes(state)) as box,
        chromium() as page,
    ):
        injector = box.spawn(attend())
        page.open(box.client.sign_in_link())
        page.shows("#mimic [data-channel=grid_breaker]", "Closed")
        page.shows("#margins", "to spare")
        assert page.run("return document.querySelector('#margins .doubt').offsetWidth") > 2
        assert page.run("return document.documentElement.scrollHeight") <= 900

        page.click("#faults")
        page.click("dialog option", "Sensor dropout")
        page.click("dialog option", "Room temp")
        page.click("dialog button", "Inject")
        page.shows("#mimic [data-channel=room_temp_c].bad")
        assert not page.texts("#mimic .unusual")
        page.click("#faults")
        page.shows("dialog .planned", "Still to come: Turbine trip")
        assert len(page.texts("dialog .acting")) == 2
        page.click("dialog .acting + .acting button", "Clear")
        page.shows("#mimic [data-channel=room_temp_c]:not(.bad)")
        assert plant.faults == [other_sensor, later]
        assert [change.split(" with ")[0] for change in changes] == [
            "injected sensor_dropout of room_temp_c",
            "cleared sensor_dropout of room_temp_c",
        ]
        assert page.complaints() == []

        leak = {"inject": {"kind": "coolant_leak", "severity": 7}}
        assert box.fetch("/api/faults", leak, box.token("viewer"))[0] == 403
        assert "at most 1" in box.fetch("/api/faults", leak, box.token("operator"))[1]["error"]
        injector.cancel()
        until(lambda: box.fetch("/api/faults")[0] == 409)


def test_the_present_trip_cause_follows_a_reset_and_the_first_one_stays():
    leak = Fault(kind="coolant_leak")
    plant = Plant(faults=[Fault(kind="turbine_trip"), Fault(kind="loss_of_feedwater", duration_s=60)])
    plant.advance(600)
    first = plant.present_trip_cause
    assert first is not None and plant.trip_cause == first
    plant.reset_trip()
    assert plant.present_trip_cause is None
    plant.inject(leak.model_copy(update={"onset_s": plant.time_s}))
    while plant.present_trip_cause is None and plant.time_s < 900:
        plant.advance(10)
    assert (plant.trip_cause, plant.present_trip_cause) == (first, "containment pressure high")
