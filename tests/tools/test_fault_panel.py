"""The reference plant's console, with the demo's fault panel."""

import asyncio

from smr_edge.config.controller import load_config
from smr_sim.plant import Plant
from smr_tools.fault_panel.desk import serve_desk
from smr_tools.fault_panel.routes import panel_routes
from support.browser import chromium
from support.station import station, until


def test_a_fault_injected_from_the_page_reaches_the_plant_and_shows_on_the_mimic(tmp_path):
    plant, state = Plant(), tmp_path / "state"

    async def attend():
        async with serve_desk(plant, state):
            await asyncio.Event().wait()

    with (
        station(load_config(), plant, state, 5, extra=panel_routes(state)) as box,
        chromium() as page,
    ):
        desk = box.spawn(attend())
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
        assert [(fault.kind, fault.target) for fault in plant.faults] == [("sensor_dropout", "room_temp_c")]
        page.click("#faults")
        page.click("dialog button", "Clear")
        page.shows("#mimic [data-channel=room_temp_c]:not(.bad)")
        assert page.complaints() == []

        leak = {"inject": {"kind": "coolant_leak", "severity": 7}}
        assert box.fetch("/api/faults", leak, box.token("viewer"))[0] == 403
        assert "at most 1" in box.fetch("/api/faults", leak, box.token("operator"))[1]["error"]
        desk.cancel()
        until(lambda: box.fetch("/api/faults")[0] == 409)
