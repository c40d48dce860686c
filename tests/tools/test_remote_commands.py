import json

import pytest

from support.station import kiln_station


@pytest.fixture
def kiln(tmp_path, monkeypatch):
    monkeypatch.setenv("SMR_STATE_DIR", str(tmp_path / "state"))
    with kiln_station(tmp_path, speed=100) as made:
        yield made


def test_a_shift_at_the_command_line(kiln, smr):
    assert smr("block", "low>high:fast").status == 0
    assert "low>high:fast: blocked by operator" in smr("status").out
    assert smr("unblock", "low>high:fast").status == smr("hold").status == 0
    reply = smr("request", "high", "--mode", "maneuver").out
    assert reply.startswith("the target is high, in maneuver mode, but the plant stays until the hold")
    assert "hold: hold requested by operator" in smr("status").out
    assert smr("resume").status == 0
    kiln.status_once(lambda status: status["plan"]["location"] == "high")
    assert kiln.plant.heat > 98

    assert smr("shutdown").status == 0
    kiln.status_once(lambda status: status["state"] == "shutdown")
    refused = smr("request", "high")
    assert refused.status == 1 and "reset it first" in refused.err
    assert (
        smr("acknowledge").status == smr("shelve", "shutdown_requested:plant", "--duration", 600).status == 0
    )
    assert "shutdown_requested:plant (medium, first out, shelved for " in smr("status").out
    assert smr("reset").status == smr("authority", "advisory").status == 0
    kiln.status_once(lambda status: status["authority"] == "advisory")
    assert json.loads(smr("status", "--json").out)["alarms"] == []


def test_the_local_token_goes_only_to_its_own_controller_and_through_no_proxy(
    kiln, smr, tmp_path, monkeypatch
):
    (tmp_path / "other").mkdir()
    with kiln_station(tmp_path / "other") as other:
        monkeypatch.setenv("http_proxy", other.client.url)
        monkeypatch.setenv("no_proxy", "")
        assert "a token is needed" in smr("hold", "--url", other.client.url).err
        assert smr("hold", "--url", kiln.client.url).status == 0
        assert other.client.status()["held_by"] is None
        assert (
            smr("hold", "--url", other.client.url, "--token-file", other.state_dir / "operator.token").status
            == 0
        )


def test_without_a_controller_there_is_one_clear_message(smr, tmp_path):
    absent = smr("status", "--state-dir", tmp_path)
    assert absent.status == 1 and absent.err.startswith(f"smr: no controller is running on {tmp_path}")
    assert smr("status", "--state-dir", tmp_path, "--url", "box:8160").status == 2
