"""The webhook and the OPC UA server."""

import asyncio
import json
import subprocess
import sys
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from asyncua import Client, ua
from asyncua.crypto.security_policies import SecurityPolicyBasic256Sha256

from smr_edge.api.endpoint import find_endpoint
from smr_edge.api.scada import NAMESPACE
from smr_edge.config.api import Webhook
from smr_edge.fieldbus.security import make_certificate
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


async def _reads(node, expected):
    async with asyncio.timeout(30):
        while (await node.read_data_value(raise_on_bad_status=False)).Value.Value != expected:
            await asyncio.sleep(0.1)


async def test_the_opc_ua_server_shows_the_controller_to_token_holders_and_takes_no_write(tmp_path):
    security = {"certificate": "server.der", "key": "server.key"}
    make_certificate(tmp_path / "scada.der", tmp_path / "scada.pem", "urn:scada")

    async def client(password, encrypted=True):
        made = Client(find_endpoint(kiln.state_dir).opcua_url, timeout=60)
        made.application_uri = "urn:scada"
        if encrypted:
            files = [str(tmp_path / name) for name in ("scada.der", "scada.pem", "server.der")]
            await made.set_security(SecurityPolicyBasic256Sha256, *files[:2], server_certificate=files[2])
        if password:
            made.set_user("admin")
            made.set_password(password)
        return made

    with kiln_station(tmp_path, {"api": {"opcua": {"port": 0, "security": security}}}, speed=5) as kiln:
        async with await client(kiln.token("operator")) as scada:
            index = await scada.get_namespace_index(NAMESPACE)

            def node(name):
                return scada.get_node(ua.NodeId(name, index))

            kiln.plant.smoke = 60
            await _reads(node("State"), "run_back")
            await _reads(node("Alarms.Names"), ["smoky:smoky"])
            await _reads(node("Plan.Location"), "low")
            await _reads(node("Condition"), "not configured")
            assert not (
                await node("Confidence").read_data_value(raise_on_bad_status=False)
            ).StatusCode.is_good()
            for change in (node("State").write_value("steady"), node("Plan").add_variable(index, "new", 1)):
                with pytest.raises(ua.uaerrors.BadUserAccessDenied):
                    await change
            with kiln.hung():
                await _reads(node("State"), None)

        for password in (None, "x" * 43):
            with pytest.raises(ua.UaStatusCodeError):
                async with await client(password):
                    pass

        plain = await client(None, encrypted=False)
        await plain.connect_sessionless()
        await plain.uaclient.create_session(ua.CreateSessionParameters(RequestedSessionTimeout=10000))
        with pytest.raises(ua.uaerrors.BadUserAccessDenied):
            await plain.get_node(ua.NodeId("State", index)).read_value()
        plain.disconnect_socket()


def test_interfaces_that_are_not_configured_are_not_imported():
    unwanted = {"asyncua", "prometheus_client", "smr_edge.api.webhook", "smr_sim", "smr_tools"}
    script = f"import sys, smr_edge.app; print(sorted({unwanted} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[]\n"


def test_a_webhook_cannot_have_both_a_token_and_a_user():
    with pytest.raises(ValueError, match="not both"):
        Webhook(url="https://ana:secret@localhost/hook", token_file="hook")
