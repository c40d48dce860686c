import json
import math
import os
import threading
from contextlib import closing

import pytest
from prometheus_client.parser import text_string_to_metric_families

from smr_edge.api.history import HistoryQueries
from smr_edge.api.logs import log_events, logging_to
from smr_edge.config.console import load_console
from smr_edge.config.loading import shipped
from smr_edge.core.decision import Request
from smr_edge.core.errors import InputError
from smr_edge.journal.writer import Journal
from smr_edge.runtime.session import Session
from smr_sim.pwr.reference import reference_plant
from support.kiln import Loop, kiln_config
from support.station import kiln_station, until


@pytest.fixture
def kiln(tmp_path):
    with kiln_station(tmp_path) as made:
        yield made


def test_status_has_the_public_keys_and_a_bad_reading_has_no_value(kiln):
    kiln.plant.lost = {1}
    kiln.status_once(lambda status: status["alarms"])
    code, status, _ = kiln.fetch("/api/status")
    assert code == 200
    assert (status["authority"], status["state"]) == ("autonomous", "steady")
    assert (status["condition"], status["confidence"], status["margins"]) == ("not configured", None, [])
    assert status["cycle"] > 2 and status["plan"]["location"] == "low"
    assert status["channels"]["heat"] == {"value": 20, "quality": "good"}
    assert status["channels"]["draught"] == {"value": None, "quality": "bad"}
    assert [alarm["name"] for alarm in status["alarms"]] == ["sensor_failed:draught"]

    kiln.plant.lost = set()
    status = kiln.status_once(lambda status: not status["alarms"])
    assert [alarm["name"] for alarm in status["cleared_alarms"]] == ["sensor_failed:draught"]


def test_a_hung_scan_is_reported_and_takes_no_request(kiln):
    assert kiln.fetch("/health")[:2] == (200, {"healthy": True, "problems": []})
    with kiln.hung():
        status = kiln.status_once(lambda status: not status["scanning"])
        assert status["channels"]["heat"] == {"value": None, "quality": "stale"}
        assert kiln.fetch("/health")[0] == 503
        assert kiln.fetch("/api/requests", {"action": "hold"}, kiln.token("operator"))[0] == 503
    assert kiln.status_once(lambda status: status["scanning"])["held_by"] is None


def test_metrics_parse_and_follow_the_controller(kiln):
    kiln.plant.smoke = 60
    cycle = kiln.status_once(lambda status: status["state"] == "run_back")["cycle"]
    samples = {
        (sample.name, *sample.labels.values()): sample.value
        for family in text_string_to_metric_families(kiln.fetch("/metrics")[1])
        for sample in family.samples
    }
    assert samples["smr_cycles_total",] >= cycle - 1
    assert samples["smr_overruns_total",] <= kiln.runtime.timing.overruns
    assert 0 < samples["smr_cycle_seconds", "0.5"] <= samples["smr_cycle_worst_seconds",]
    assert samples["smr_link_up", "plc"] == samples["smr_state", "run_back"] == 1
    assert samples["smr_alarms", "low"] == samples["smr_alarm_active", "smoky:smoky", "low"] == 1
    assert ("smr_confidence",) not in samples


def test_a_preview_is_what_a_request_then_does_and_changes_nothing(kiln):
    sequencer = kiln.runtime.session.controller.supervisor.sequencer
    kiln.status_once(lambda status: status["plan"]["path"])
    planned = sequencer.router.planner.snapshot()
    modes = kiln.fetch("/api/preview?target=high")[1]["modes"]
    assert modes["economic"]["path"] == ["low", "mid", "high"]
    assert modes["economic"]["costs"] == {"time": 90, "energy": 2, "overshoot": 2}
    assert modes["maneuver"]["costs"] == {"time": 45, "energy": 9, "overshoot": 9}
    assert (sequencer.router.planner.snapshot(), sequencer.plan.target) == (planned, None)

    kiln.plant.draught = 0.8  # the permissive keeps the plant at the start of its edge
    kiln.client.request("target", "high", "maneuver")
    assert kiln.client.status()["plan"]["edges"] == modes["maneuver"]["edges"] == ["low>high:fast"]

    for edge in ("low>high:fast", "mid>high"):
        kiln.client.request("block", edge)
    option = kiln.fetch("/api/preview?target=high")[1]["modes"]["stable"]
    assert (option["reaches"], option["path"]) == (False, ["low", "mid"])
    assert kiln.fetch("/api/preview?target=moon")[0] == 400


async def test_history_keeps_peaks_and_gaps_however_it_is_thinned(tmp_path):
    config = kiln_config(tmp_path, {"journal": {"history_period_s": 1}})
    with closing(Journal(tmp_path / "state", config.journal)) as journal:
        session = Session(config, "advisory", journal)
        loop = Loop(config, step=lambda frame, inputs: session.step(frame, inputs, 0.0))
        for smoke, lost, duration_s in [(3, set(), 104), (41.5, set(), 2), (3, set(), 94), (3, {2}, 50)]:
            loop.kiln.smoke, loop.kiln.lost = smoke, lost
            loop.run(duration_s)
    with closing(HistoryQueries(tmp_path / "state", config)) as history:
        hour = json.loads(await history.trends(["smoke", "demand"], 3600, 249.5))
        with pytest.raises(InputError, match="no point named 'soot'"):
            await history.trends(["soot"], 3600, 249.5)
    assert hour["step_s"] == 10
    zero = round(-hour["start_s"] / 10)
    assert hour["series"]["smoke"]["high"][zero - 1 :] == [None, *[3] * 10, 41.5, *[3] * 9, *[None] * 5]
    assert hour["series"]["smoke"]["low"][zero + 10] == 3
    assert hour["series"]["smoke"]["incomplete"] == list(range(zero + 20, zero + 25))
    assert hour["gaps"] == []
    assert hour["series"]["demand"]["low"][zero:] == [20] * 25


def test_events_come_in_pages_and_a_bad_query_is_refused(kiln):
    for edge in ("low>mid", "mid>high", "high>mid"):
        kiln.client.request("block", edge)
    newest = kiln.fetch("/api/events?kinds=request&limit=2")[1]
    earlier = kiln.fetch(f"/api/events?kinds=request&limit=2&before={newest['events'][0]['id']}")[1]
    subjects = [event["subject"] for page in (earlier, newest) for event in page["events"]]
    assert subjects == ["block low>mid", "block mid>high", "block high>mid"]
    assert (newest["more"], earlier["more"]) == (True, False)
    assert kiln.fetch("/api/events?text=%25")[1] == {"events": [], "more": False}
    for query in ("limit=0", "limit=1001", "before=x", f"before={2**63}", "kinds=a;b", "text=%00", "page=2"):
        assert kiln.fetch(f"/api/events?{query}")[0] == 400, query


def test_each_event_is_one_line_of_json(tmp_path):
    loop = Loop(kiln_config(tmp_path))
    loop.run(5)
    with (tmp_path / "log").open("wb") as file, logging_to("auto", file.fileno()):
        log_events(loop.cycle(Request("hold", sender="two\nlines")))
    lines = [json.loads(line) for line in (tmp_path / "log").read_text().splitlines()]
    assert [(line["level"], line["kind"], line["subject"]) for line in lines] == [
        ("info", "request", "hold"),
        ("warning", "state", "hold"),
    ]
    assert lines[1]["message"] == "hold requested by two\nlines"
    assert math.isclose(lines[1]["time_s"], 5)


def test_a_log_that_nobody_reads_blocks_nothing_and_owns_up_to_its_loss(tmp_path):
    decision = Loop(kiln_config(tmp_path)).cycle(Request("hold", sender="x" * 200))
    reading, writing = os.pipe()
    received = []
    with os.fdopen(reading) as pipe:
        drain = threading.Thread(target=lambda: received.extend(pipe))
        with logging_to("text", writing):
            for _ in range(2000):  # many times what the pipe and the queue hold
                log_events(decision)
            drain.start()
            until(lambda: log_events(decision) or any("were dropped" in line for line in received))
        os.close(writing)
        drain.join()


def test_the_shipped_mimic_fits_the_reference_plant_and_no_other(tmp_path):
    path = shipped("configs", "console.yaml")
    assert len(load_console(path, reference_plant()).mimic.values) > 30
    with pytest.raises(InputError, match=r"console.yaml, trends.0: .* 'neutron_power_pct'"):
        load_console(path, kiln_config(tmp_path).plant)


def test_a_console_file_may_trend_a_set_point_but_names_no_unknown_channel(tmp_path):
    plant, path = kiln_config(tmp_path).plant, tmp_path / "console.yaml"
    path.write_text("trends: [demand]")
    assert load_console(path, plant).trends == ("demand",)
    path.write_text("normal: [{channel: heat, max: 90, when: {soot: {min: 1}}}]")
    with pytest.raises(InputError, match=r"normal.0.when.soot: the plant has no channel"):
        load_console(path, plant)
