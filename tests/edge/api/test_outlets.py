"""The webhook."""

import json
import subprocess
import sys
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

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
        until(lambda: len(received) >= 4)
    assert [message["event"] for message in received] == ["run_back", "run_back", "trip", "shutdown"]
    assert received[0] == received[1] and received[1]["id"] != received[2]["id"]
    assert {(m["path"], m["token"], m["plant"]) for m in received} == {("/secret", f"Bearer {token}", "kiln")}
    assert "answered 503" in caplog.text and "secret" not in caplog.text


def test_interfaces_that_are_not_configured_are_not_imported():
    unwanted = {"asyncua", "prometheus_client", "smr_edge.api.webhook", "smr_sim", "smr_tools"}
    script = f"import sys, smr_edge.app; print(sorted({unwanted} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[]\n"


def test_a_webhook_cannot_have_both_a_token_and_a_user():
    with pytest.raises(ValueError, match="not both"):
        Webhook(url="https://ana:secret@localhost/hook", token_file="hook")
