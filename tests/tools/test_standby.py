"""A pair over real sockets. What its boxes decide, case by case, is in edge/guard/test_pair.py."""

import json
import time
from dataclasses import asdict
from itertools import groupby

import pytest

from benchmarks.standby.heater import Heater
from benchmarks.standby.trials import TakeoverOutcome
from smr_edge import app
from smr_edge.config.controller import write_config
from smr_edge.core.errors import InputError
from smr_edge.core.frame import Command
from smr_edge.journal.reader import read_journal
from smr_edge.runtime import peer_exchange
from smr_edge.runtime.peer_messages import decoded
from support import manual
from support.browser import chromium
from support.certificates import self_signed
from support.live_pair import live_site
from support.station import until


@pytest.fixture
def site(tmp_path, monkeypatch):
    monkeypatch.setattr(peer_exchange, "_SILENCE_S", 30.0)  # so that a busy machine loses no peer
    with live_site(tmp_path) as made:
        yield made


def peer_of(box, role="operator", port=None):
    url = f"http://127.0.0.1:{port}" if port else box.client.url
    return {"url": url, "token_file": str(box.state_dir / f"{role}.token")}


def following(status):
    return status["pair"]["peer_writes"]


def test_the_manual_adds_a_standby_and_upgrades_both_boxes(site, smr, tmp_path, monkeypatch):
    def on(box, arguments):
        outcome = smr(*arguments, "--state-dir", box.state_dir)
        assert outcome.status == 0, outcome.err
        return outcome.out

    def start_b(config):
        async def start(settings, *_, **__):
            site.start("b", settings)

        write_config(config, tmp_path / "my-plant/controller.yaml")
        monkeypatch.setattr(app, "run", start)  # which would take over this thread and its signals
        assert smr(*(word.replace("https://a:8160", a.client.url) for word in run)).status == 0
        site.boxes[-1].status_once(following)
        return site.boxes[-1]

    monkeypatch.chdir(tmp_path)
    add_token, run, status = manual.commands("standby", "Adding a standby")
    (switch_over,) = manual.commands("standby", "Upgrading one box while the other runs")
    a = site.start("a", site.config(api={"port": 0, "tls": self_signed(tmp_path, "a")}))
    (tmp_path / "a.token").write_text(on(a, add_token))
    b = start_b(site.config())
    a.status_once(lambda status: status["pair"]["peer_role"] == "standby")
    assert f"the other box (controller {b.id}) at {b.client.url} is the standby" in on(a, status)
    assert f"the plant last showed controller {a.id} in control" in on(b, status)
    refused = smr("hold", "--state-dir", b.state_dir)
    assert refused.status == 1 and f"send it to controller {a.id} at {a.client.url}" in refused.err
    assert a.order(action="hold") == {
        "accepted": True,
        "message": "holding until resumed",
        "on_standby": True,
    }

    b.stop()
    upgraded = {"guard": {"handshake_timeout_s": 60, "readback_lag_s": 3}}
    b = start_b(site.config(**upgraded))
    assert a.alarm("peer_differs:peer") == b.alarm("peer_differs:peer") == "the two boxes differ in guard"
    assert a.order(action="acknowledge")["on_standby"]
    assert f"controller {b.id} is active" in on(a, switch_over)
    a.stop()
    a = site.start("a", site.config(**upgraded, peer=peer_of(b)))
    taken_over = a.status_once(lambda status: following(status) and not status["alarms"])
    assert (taken_over["state"], taken_over["advised"]) == ("hold", False)
    assert [writer for writer, _ in groupby(write.controller_id for write in site.heater.writes)] == [
        a.id,
        b.id,
    ]

    for box in (a, b):
        box.stop()
        assert smr("replay", box.state_dir).status == 0
    with read_journal(b.state_dir) as reader:
        assert "request hold" in [event.subject for event in reader.events() if event.kind == "peer"]


def test_a_partition_is_said_in_replies_and_on_both_consoles_and_the_console_switches_over(site):
    a = site.start("a", site.config())
    relay = site.relay_to(a)
    b = site.start("b", site.config(peer=peer_of(a, port=relay.port)))
    with chromium() as page:
        page.open(b.client.sign_in_link())
        page.shows("#pair:not([hidden])", f"Standby control is at http://127.0.0.1:{relay.port}")
        page.shows("#authority", "on the other box")
        page.click("#hold")
        page.shows("#notice", f"send it to controller {a.id}")

        site.call(relay.cut, "silent")
        a.runtime.peer.silence_s = b.runtime.peer.silence_s = 0.3
        page.shows("#pair", "Standby other box lost")
        reply = a.order(action="target", subject="high")
        assert reply["accepted"] and reply["on_standby"] is False
        assert "the other box does not have this request" in reply["message"]
        assert b.client.url in a.alarm("peer_lost:peer")
        a.runtime.peer.silence_s = b.runtime.peer.silence_s = 30.0
        site.call(relay.mend)
        b.status_once(lambda status: following(status) and status["plan"]["target"] == "high")
        assert {write.controller_id for write in site.heater.writes} == {a.id}

        page.open(a.client.sign_in_link())
        page.shows("#pair", "Active standby ready")
        page.click("#switch-over")
        page.click("dialog .main")
        page.shows("#pair", f"Standby control is at {b.client.url}")
    until(lambda: site.heater.demand == 60)


def test_a_daily_entry_that_a_person_has_overruled_is_not_requested_again_by_the_other_box(site):
    twelve_hours_ago = time.strftime("%H:%M", time.gmtime(time.time() - 12 * 3600))
    schedule = [{"at": twelve_hours_ago, "target": "low"}]
    a = site.start("a", site.config(schedule=schedule))
    b = site.start("b", site.config(schedule=schedule, peer=peer_of(a)))
    b.status_once(following)
    assert a.order(action="target", subject="mid")["on_standby"]
    assert a.order(action="switch_over")["accepted"]
    first_cycle = b.status_once(lambda status: status["authority"] == "autonomous")["cycle"]
    assert b.status_once(lambda status: status["cycle"] > first_cycle + 2)["plan"]["target"] == "mid"


def test_the_last_report_before_a_silence_is_the_one_that_a_takeover_starts_from(site, monkeypatch):
    monkeypatch.setattr(peer_exchange, "_FOLLOWING_INPUT_PERIOD_S", 600.0)
    a = site.start("a", site.config())
    b = site.start("b", site.config(peer=peer_of(a)))
    b.status_once(following)
    first_cycle = a.client.status()["cycle"]
    a.status_once(lambda status: status["cycle"] > first_cycle + 10)
    a.stop()
    last_sent = json.loads(a.runtime.peer.outgoing.encoded())["report"]["state"]["output"]["permit"]["state"]
    permit = b.runtime.session.controller.output.permit
    until(lambda: permit.state.heartbeat[1] >= last_sent["heartbeat"][1] - 2)  # its very last may be unsent


@pytest.mark.parametrize(
    ("role", "overrides", "cause"),
    [
        ("viewer", {}, "an operator's is needed"),
        ("operator", {"controller_id": 7}, "both ends have the controller id 7"),
        ("operator", {"plant": {"identity": 5}}, "different plants"),
    ],
)
def test_a_box_that_cannot_be_the_peer_is_told_why(site, role, overrides, cause):
    a = site.start("a", site.config(controller_id=7))
    b = site.start("b", site.config(peer=peer_of(a, role), **overrides))
    until(lambda: cause in b.runtime.peer.failure)
    assert a.client.status()["pair"] is None
    b.runtime.peer.silence_s = 0.5
    assert a.client.url in b.alarm("peer_lost:peer")


def test_a_write_that_a_stall_has_made_late_is_dropped(site):
    a = site.start("a", site.config())
    site.start("b", site.config(peer=peer_of(a))).status_once(following)
    session, stalled_beats = a.runtime.session, []

    def stalling_step(*arguments):
        del session.step
        decision = session.step(*arguments)
        if decision.command:
            stalled_beats.append(decision.command.heartbeat)
            time.sleep(0.45)
        else:
            session.step = stalling_step
        return decision

    beats, apply = [], site.heater.apply
    site.heater.apply = lambda command: (beats.append(command.heartbeat), apply(command))
    session.step = stalling_step
    until(lambda: stalled_beats and beats and beats[-1] > stalled_beats[0])
    assert stalled_beats[0] not in beats


@pytest.mark.parametrize(
    "text",
    ["", "[]", "{}", '{"version": 2}', '{"version": 1, "report": 3}', pytest.param("[" * 10**5, id="deep")],
)
def test_what_is_no_message_is_refused(text):
    with pytest.raises(InputError):
        decoded(text)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--peer", "https://127.0.0.1:1"], "needs both"),
        (["--peer-token-file", "t"], "needs both"),
        (["--peer", "http://192.0.2.1:8160", "--peer-token-file", "t"], "https only"),
        (["--peer", "box:8160", "--peer-token-file", "t"], "must read"),
        (["--peer", "http://127.0.0.1:1", "--peer-token-file", "t", "--peer-ca-file", "c"], "an https url"),
    ],
)
def test_bad_options_are_refused(smr, tmp_path, options, cause):
    outcome = smr("run", "--state-dir", tmp_path, *options)
    assert outcome.status == 2 and cause in outcome.err


def test_the_benchmark_resumes_and_fails_on_a_broken_promise(run_benchmark, tmp_path):
    heater = Heater()
    heater.apply(Command((21.0,), 1, 1))
    trials = [
        TakeoverOutcome(protocol, kind, 0)
        for protocol in ("modbus", "opcua")
        for kind in ("kill", "partition")
    ]
    trials[0].unasked_rises, trials[1].takeover_s = heater.unasked_rises, 5.5
    results = tmp_path / "results.jsonl"
    results.write_text(
        json.dumps({"until": 1, "trials": list(map(asdict, trials)), "replayed": 9, "differing": 0})
    )
    outcome = run_benchmark("standby", "--each", 1, "--results", results)
    assert outcome.status == 1 and "unasked rises: 1\nslow takeovers: 1\n" in outcome.out
