"""The webhook."""

import json
import subprocess
import sys
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from smr_edge.api.outbox import Outbox
from smr_edge.config.api import Webhook
from support.station import kiln_station, until


@contextmanager
def receiver(statuses):
    received = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            received.append(body | {"path": self.path, "token": self.headers["Authorization"]})
            self.send_response(statuses.pop(0) if statuses else 204)
            self.send_header("Location", "/elsewhere")
            self.end_headers()

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/secret", received
        finally:
            server.shutdown()


def test_the_webhook_hears_of_run_backs_and_trips_in_order_despite_failures(tmp_path, caplog):
    token = "ey." + "J" * 1500  # as long as a signed web token
    (tmp_path / "hook").write_text(f"{token}\n")
    with (
        receiver([503, 204, 307]) as (url, received),
        kiln_station(tmp_path, {"api": {"webhook": {"url": url, "token_file": "hook"}}}) as kiln,
    ):
        kiln.client.request("hold")
        kiln.plant.smoke = 60
        kiln.status_once(lambda status: status["state"] == "run_back")
        kiln.plant.smoke = 160
        until(lambda: any(message["event"] == "shutdown" for message in received))
    assert [message["event"] for message in received] == [
        "alarm",
        "alarm",
        "run_back",
        "alarm",
        "trip",
        "shutdown",
    ]
    assert received[0] == received[1] and received[1]["id"] != received[2]["id"]
    assert {(m["path"], m["token"], m["plant"]) for m in received} == {("/secret", f"Bearer {token}", "kiln")}
    assert "answered 503" in caplog.text and "secret" not in caplog.text


def test_the_webhook_hears_of_each_alarm_that_needs_a_person_and_of_no_other(tmp_path):
    rules = {
        "notice": {"consequence": "warn", "priority": "low"},
        "urgent": {"consequence": "warn", "priority": "medium"},
        "limiting": {"consequence": "refuse_increase", "priority": "low"},
    }
    limits = {kind: {"kind": kind, "channel": "smoke", "max": 10} for kind in rules}
    supervision = {"limits": limits, "consequences": rules}
    with (
        receiver([]) as (url, received),
        kiln_station(tmp_path, {"api": {"webhook": {"url": url}}, "supervision": supervision}) as kiln,
    ):
        kiln.plant.smoke = 20
        until(lambda: len(kiln.journalled("alarm")) >= 3 and len(received) >= 2)
    assert {(m["event"], m["subject"], m["priority"], m["consequence"]) for m in received} == {
        ("alarm", "urgent:urgent", "medium", "warn"),
        ("alarm", "limiting:limiting", "low", "refuse_increase"),
    }


def test_an_undelivered_message_survives_a_restart_though_the_journal_has_failed(tmp_path, monkeypatch):
    monkeypatch.setattr("smr_edge.api.webhook._STOP_WAIT_S", 0.3)
    (tmp_path / "state/journal.sqlite").mkdir(parents=True)  # SQLite cannot open that
    statuses = [503] * 100
    with (
        receiver(statuses) as (url, received),
        kiln_station(tmp_path, {"api": {"webhook": {"url": url}}}) as kiln,
    ):
        until(lambda: received and len(Outbox([kiln.state_dir]).messages) == 2)
        kiln.stop()
        refused = received[0]
        statuses.clear()
        received.clear()
        kiln.start()
        until(lambda: len(received) >= 4 and not Outbox([kiln.state_dir]).messages)
    assert received[0] == refused
    assert {message["subject"] for message in received[:2]} == {"journal_failed:disk", "state_lost:journal"}
    assert [message["sequence"] for message in received[:4]] == [1, 2, 3, 4]


def _stored(folders, *subjects, priority="medium"):
    outbox = Outbox(folders)
    for subject in subjects:
        outbox.add({"subject": subject, "priority": priority})
    outbox.store(outbox.encoded())


def _waiting(folders):
    return [message["subject"] for message in Outbox(folders).messages]


def test_a_full_outbox_drops_the_oldest_of_the_less_urgent(tmp_path):
    _stored([tmp_path], "trip", priority="high")
    size_bytes = (tmp_path / "webhook-outbox").stat().st_size
    _stored([tmp_path], *range(300))
    assert _waiting([tmp_path]) == ["trip", *range(101, 300)]
    assert (tmp_path / "webhook-outbox").stat().st_size == size_bytes  # so a full disk takes it too


def test_a_torn_write_to_the_outbox_leaves_the_messages_before_it(tmp_path):
    for subject in "abc":
        _stored([tmp_path], subject)
    with (tmp_path / "webhook-outbox").open("r+b") as file:
        file.seek(20)
        file.write(bytes(20))
    assert _waiting([tmp_path]) == ["a", "b"]


def test_the_outbox_needs_only_one_of_its_folders(tmp_path):
    _stored([tmp_path / "gone", tmp_path], "a")
    assert _waiting([tmp_path / "gone", tmp_path]) == ["a"]


def test_interfaces_that_are_not_configured_are_not_imported():
    unwanted = {"asyncua", "paho", "smr_edge.api.webhook", "smr_sim", "smr_tools"}
    script = f"import sys, smr_edge.app; print(sorted({unwanted} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[]\n"


def test_a_webhook_cannot_have_both_a_token_and_a_user():
    with pytest.raises(ValueError, match="not both"):
        Webhook(url="https://ana:secret@localhost/hook", token_file="hook")
