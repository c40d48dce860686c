import select
import socket
import subprocess
import sys
import time

import pytest
import yaml

from benchmarks.speed import gateway_main, layouts
from smr_edge.config.controller import load_config, write_config
from smr_edge.config.plant import with_url
from smr_edge.diagnosis.detection.balances import Balances
from smr_tools.board.paced import Paced
from smr_tools.cli import _LAB_LIBRARIES

WITHOUT_THE_LAB = f"""
import sys
sys.modules.update(dict.fromkeys({sorted(_LAB_LIBRARIES)}))
from smr_tools.cli import main
main(sys.argv[1:])
"""


def test_a_plain_install_measures_two_devices_and_contacts_neither(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as real:
        address = f"127.0.0.1:{real.getsockname()[1]}"
        write_config(load_config(), path := tmp_path / "controller.yaml")
        document = yaml.safe_load(path.read_text())
        plant = document["plant"]
        plant["devices"]["plc"] |= {"url": f"modbus://{address}", "max_gap": 2}
        plant["devices"]["meter"] = {"url": f"modbus://{address}", "unit_id": 7, "order": "CDAB"}
        plant["channels"][0]["address"]["device"] = "meter"
        document["api"]["webhook"] = {"url": f"http://{address}/alarms"}
        path.write_text(yaml.safe_dump(document, sort_keys=False))

        arguments = ["bench", str(tmp_path), "--period-s", "1", "--duration", "1"]
        result = subprocess.run(
            [sys.executable, "-c", WITHOUT_THE_LAB, *arguments], capture_output=True, text=True
        )
        assert not select.select([real], [], [], 0)[0]
    assert (result.returncode, result.stderr) == (0, "")
    assert "autonomous" in result.stdout
    assert result.stdout.endswith("This machine holds 1 Hz.\n")


def test_late_cycles_fail_the_benchmark(smr, tmp_path, monkeypatch):
    async def stalling(self, duration_s):
        time.sleep(0.3)  # the stand-in devices are served by this thread
        await watch(self, duration_s)

    watch = Paced._watch
    monkeypatch.setattr(Paced, "_watch", stalling)
    config = load_config()
    plant = with_url(config.plant, "modbus://127.0.0.1")
    write_config(config.model_copy(update={"plant": plant}), path := tmp_path / "controller.yaml")
    status, out, err = smr("bench", "--duration", 2, path)
    assert status == 1
    assert "does not hold 10 Hz" in err
    assert " 0 late" not in out


def test_a_word_is_not_taken_for_a_file(smr):
    assert "No such command 'lockstep'" in smr("bench", "lockstep").err
    assert smr("bench", "no/such.yaml").status == 2


def test_a_named_environment_must_hold_the_gateway(run_benchmark, tmp_path):
    status, _, err = run_benchmark("speed", "--gateway-venv", tmp_path)
    assert status == 2
    assert "thingsboard-gateway==" in err


def test_the_gateway_is_confined_to_loopback():
    gateway_main._confine("socket.connect", (None, ("127.0.0.1", 1883)))
    for event, arguments in (
        ("socket.connect", (None, ("192.0.2.1", 443))),
        ("socket.getaddrinfo", ("a.invalid", 443)),
    ):
        with pytest.raises(PermissionError):
            gateway_main._confine(event, arguments)


def test_the_wide_configuration_checks_every_copy(monkeypatch, tmp_path):
    monkeypatch.setattr(layouts, "_train_wide_classifier", lambda folder: None)
    config = load_config()
    wide = layouts.widened(config, tmp_path)
    assert len(wide.plant.channels) == 380
    narrow_uses, wide_uses = (
        Balances(list(each.plant.channel_index), each.diagnosis, 1.0).formulas.uses.any(axis=0)
        for each in (config, wide)
    )
    assert wide_uses.tolist() == narrow_uses.tolist() * 10
