import errno
import json
import socket
import stat
from contextlib import ExitStack
from urllib.parse import urlsplit

import pytest

from smr_edge.api import access, endpoint, listener, tokens
from smr_edge.api.client import Client
from smr_edge.config.api import ApiConfig, Tls
from smr_edge.core.errors import InputError, OperationError
from support.certificates import self_signed
from support.kiln import kiln_config
from support.station import kiln_station, until

HOLD = {"action": "hold"}
COMMANDS = ["requests", "models/install", "models/promote", "models/rollback", "models/discard"]


@pytest.fixture(scope="module")
def untouched(tmp_path_factory):
    """Whatever is sent to this controller must not reach it."""
    with kiln_station(tmp_path_factory.mktemp("kiln"), speed=5) as made:
        yield made
        made.stop()
        assert made.journalled("request") == []


@pytest.fixture
def kiln(tmp_path):
    with kiln_station(tmp_path) as made:
        yield made


@pytest.mark.parametrize("path", COMMANDS)
def test_every_command_needs_an_operators_token(untouched, path):
    tried = [None, "x" * 43, "\xe9" * 43, untouched.token("viewer")]
    assert [untouched.fetch(f"/api/{path}", HOLD, token)[0] for token in tried] == [401, 401, 401, 403]


def test_tokens_are_for_their_owner_alone(untouched):
    assert untouched.token("viewer") != untouched.token("operator")
    assert {stat.S_IMODE(path.stat().st_mode) for path in untouched.state_dir.glob("*.token")} == {0o600}


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "https://elsewhere.example"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1"},
        {"Sec_Fetch_Site": "cross-site"},
        {"Sec_Fetch_Site": "same-site"},
    ],
)
def test_another_site_can_neither_read_nor_command(untouched, headers):
    code, _, answered = untouched.fetch("/api/status", **headers)
    assert code == 403 and "Access-Control-Allow-Origin" not in answered
    assert untouched.fetch("/api/requests", HOLD, untouched.token("operator"), **headers)[0] == 403


def test_a_name_that_was_pointed_at_loopback_reads_nothing(untouched):
    hosts = ["elsewhere.example:80", "127.0.0.1.elsewhere.example", "localhost:9000", "[::1]:9000"]
    assert [untouched.fetch("/api/status", Host=host)[0] for host in hosts] == [403, 403, 200, 200]


@pytest.mark.parametrize(
    ("body", "code", "words"),
    [
        ("{", 400, "Invalid JSON"),
        ("[" * 3000, 400, "Invalid JSON"),
        ({"action": "melt"}, 400, "action"),
        ({"action": "model", "subject": "promote"}, 400, "/api/models"),
        ({"action": "target"}, 400, "needs a subject"),
        ({"action": "target", "subject": "a\x1b[2J"}, 400, "subject"),
        ({"action": "hold", "sender": "somebody else"}, 400, "sender: unknown key"),
        ('{"action": "shelve", "subject": "a", "duration_s": NaN}', 400, "duration_s"),
        (" " * 5000 + json.dumps(HOLD), 413, "4096"),
        ([b" " * 3000, b" " * 3000, json.dumps(HOLD).encode()], 413, "4096"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_body_gets_one_clear_answer(untouched, body, code, words):
    answered, answer, _ = untouched.fetch("/api/requests", body, untouched.token("operator"))
    assert answered == code and words in answer["error"]


def test_a_ticket_works_once_and_gives_no_more_than_its_maker_had(untouched, monkeypatch):
    viewer = Client(untouched.client.url, untouched.token("viewer"))
    ticket = {"ticket": viewer.sign_in_link().partition("=")[2]}
    assert untouched.fetch("/api/session", ticket)[1] == {"token": viewer.token}
    assert untouched.fetch("/api/session", ticket)[0] == 401
    monkeypatch.setattr(access, "TICKET_LIFE_S", 0)
    assert untouched.fetch("/api/session", {"ticket": viewer.sign_in_link().partition("=")[2]})[0] == 401
    assert untouched.fetch("/api/tickets", {})[0] == 401


def test_a_command_is_journalled_with_its_sender_until_the_token_is_revoked(kiln, smr):
    state = ("--state-dir", kiln.state_dir)
    token = smr("token", "add", "ana", "--role", "operator", *state).out.strip()
    assert smr("token", "add", "ana", *state).status == smr("token", "add", "../ana", *state).status == 2
    until(lambda: kiln.fetch("/api/requests", HOLD, token)[0] == 200)
    assert kiln.journalled("request") == [("hold", "accepted from ana at 127.0.0.1: holding until resumed")]
    assert "ana" in smr("token", "list", *state).out
    assert smr("token", "revoke", "ana", *state).status == 0
    until(lambda: kiln.fetch("/api/session", token=token)[1]["role"] is None)
    assert kiln.fetch("/api/requests", HOLD, token)[0] == 401


def test_a_token_that_is_empty_or_open_to_all_admits_nobody(tmp_path):
    held = tokens.Tokens(tmp_path)
    (tmp_path / "empty.operator.token").touch(mode=0o600)
    leaked = tokens.create_token(tmp_path / "leaked.operator.token")
    (tmp_path / "leaked.operator.token").chmod(0o644)
    held.refresh()
    assert held.holder_of("") is held.holder_of(leaked) is None
    assert held.holder_of(tokens.read_token(tmp_path / "viewer.token")) == ("viewer", "viewer")


def test_one_senders_flood_is_cut_off_and_costs_others_nothing(kiln):
    flooding = kiln.token("viewer")
    assert any(kiln.fetch("/api/tickets", {}, flooding)[0] == 429 for _ in range(500))
    assert kiln.client.request("hold").accepted


def test_stalled_clients_are_dropped_before_an_operator_is(kiln, monkeypatch):
    monkeypatch.setattr(listener, "MOST_CONNECTIONS", 8)
    with ExitStack() as stack:
        address = ("127.0.0.1", urlsplit(kiln.client.url).port)
        stalled = [stack.enter_context(socket.create_connection(address, 30)) for _ in range(20)]
        stalled[-1].sendall(b"GET /api/status HTTP/1.1\r\nHost: loc")
        assert kiln.client.request("hold").accepted
        assert [connection.recv(1) for connection in stalled[:12]] == [b""] * 12


def test_beyond_loopback_needs_tls_and_a_token_to_read(tmp_path):
    for host in ("0.0.0.0", "::", "192.0.2.1"):
        with pytest.raises(InputError, match="needs `tls`"):
            kiln_config(tmp_path, {"api": {"host": host}})
        with pytest.raises(InputError, match="needs `security`"):
            kiln_config(tmp_path, {"api": {"opcua": {"host": host}}})
        assert not ApiConfig(host=host, tls=Tls(certificate="a", key="b")).open_to_read
    with pytest.raises(InputError, match="https only"):
        Client("http://192.0.2.1:8160", "a token")

    with kiln_station(tmp_path, {"api": {"tls": self_signed(tmp_path), "token_to_read": True}}) as kiln:
        url, trusted = kiln.client.url, tmp_path / "box.crt"
        assert url.startswith("https://") and kiln.client.request("hold").accepted
        assert Client(url, kiln.token("viewer"), trusted).status()["state"] == "hold"
        for path in (
            "/metrics",
            "/health",
            *(f"/api/{n}" for n in ("status", "plant", "events", "history", "preview", "models")),
        ):
            with pytest.raises(OperationError, match="a token is needed"):
                Client(url, None, trusted).call("GET", path)
        with pytest.raises(OperationError, match="not trusted: self-signed"):
            Client(url, kiln.token("viewer")).status()


def test_a_full_disk_does_not_stop_the_controller_and_tokens_come_once_it_has_room(tmp_path, monkeypatch):
    def full(path):
        raise OSError(errno.ENOSPC, "No space left on device")

    for module in (tokens, endpoint):
        monkeypatch.setattr(module, "replacing", full)
    with kiln_station(tmp_path) as kiln:
        assert until(lambda: kiln.plant.owner) and not list(kiln.state_dir.glob("*.token"))
        monkeypatch.undo()
        until((kiln.state_dir / "operator.token").exists)


def test_an_address_left_by_a_crash_is_not_used(kiln, tmp_path):
    (tmp_path / "api.json").write_bytes((kiln.state_dir / "api.json").read_bytes())
    with pytest.raises(OperationError, match="no controller is running"):
        Client.local(tmp_path)


def test_a_port_in_use_is_one_clear_error(untouched):
    with pytest.raises(OperationError, match="Address already in use"):
        listener.Listener("127.0.0.1", urlsplit(untouched.client.url).port)
