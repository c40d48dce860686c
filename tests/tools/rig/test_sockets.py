import os
import shutil
import subprocess
import sys
import time
from contextlib import ExitStack
from xml.etree import ElementTree

import pytest

from smr_edge.api.client import Client
from smr_edge.config.controller import load_config, write_config

SCENARIO = """
initial: full_power
duration_s: 30
requests: [{at_s: 2, target: power_90, mode: maneuver}, {at_s: 3, action: resume, refused: true}]
expect:
  - {under_way: "full_power>*", after_s: 2, within_s: 20}
  - {truth: {power_demand_pct: {max: 99.5}}}
  - {authority: autonomous, always: true}
"""
SMR = (sys.executable, "-m", "smr_tools")


@pytest.fixture
def case(tmp_path):
    (tmp_path / "case.yaml").write_text(SCENARIO)
    return tmp_path / "case.yaml"


def figures(folder):
    properties = ElementTree.parse(folder / "junit.xml").iter("property")
    return {item.get("name"): float(item.get("value")) for item in properties}


def test_the_rig_starts_a_controller_and_serves_it_the_plant(smr, case, tmp_path):
    outcome = smr("hil", case, "--plant", "opcua", "--speed", 10, "--out", tmp_path)
    assert outcome.status == 0, outcome
    assert figures(tmp_path)["scans"] >= 290
    assert figures(tmp_path)["round trip p50, ms"] > 0


def test_a_controller_that_cannot_start_is_an_error(smr, case, tmp_path):
    case.write_text(SCENARIO + "controller: {classifier: absent}\n")
    outcome = smr("hil", case, "--plant", "modbus", "--out", tmp_path)
    assert outcome.status == 1
    assert "the controller ended at its start" in outcome.out
    assert "absent" in outcome.out


@pytest.fixture
def namespaces():
    """Two new network namespaces, joined by a cable and to nothing else."""
    rig, box = (f"smr-{name}-{os.getpid()}" for name in ("rig", "box"))
    if os.geteuid() or not (shutil.which("ip") and shutil.which("openssl")):
        pytest.skip("needs root, ip and openssl")
    with ExitStack() as stack:
        for name in (rig, box):
            if subprocess.run(["ip", "netns", "add", name]).returncode:
                pytest.skip("network namespaces are not allowed here")
            stack.callback(subprocess.run, ["ip", "netns", "delete", name])
        commands = [f"-n {rig} link add cable type veth peer name cable netns {box}"]
        for name, address in ((rig, "192.0.2.1"), (box, "192.0.2.2")):
            commands += [f"-n {name} address add {address}/30 dev cable", f"-n {name} link set cable up"]
        for command in commands:
            subprocess.run(["ip", *command.split()], check=True)
        yield ("ip", "netns", "exec", rig), ("ip", "netns", "exec", box)


def test_a_controller_on_another_box(namespaces, case, tmp_path):
    on_rig, on_box = namespaces
    certify = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1 -subj /CN=box"
    certify += " -addext subjectAltName=IP:192.0.2.2 -keyout box.key -out box.pem"
    subprocess.run(certify.split(), cwd=tmp_path, check=True, capture_output=True)
    tls = {"certificate": str(tmp_path / "box.pem"), "key": str(tmp_path / "box.key")}
    config = load_config(None, {"api": {"host": "192.0.2.2", "tls": tls}})
    # Between scenarios the plant jumps, and for minutes after that a governor would allow the slow ramp only.
    write_config(config.model_copy(update={"constraints": {}}), tmp_path / "box.yaml")
    # The first scenario leaves a shutdown latched, which the second must not inherit.
    (tmp_path / "first.yaml").write_text(
        "duration_s: 20\nrequests: [{at_s: 1, action: shutdown}]\nexpect: [{state: shutdown}]"
    )
    run = "run box.yaml --plant modbus://192.0.2.1:5020 --authority autonomous --state-dir state --speed 50"
    hil = "hil first.yaml case.yaml --plant modbus --listen 192.0.2.1:5020 --speed 50 --out ."
    hil += " --controller https://192.0.2.2:8160 --token-file state/operator.token --ca-file box.pem"
    with subprocess.Popen([*on_box, *SMR, *run.split()], cwd=tmp_path) as box:
        try:
            while box.poll() is None and not (tmp_path / "state" / "api.json").exists():
                time.sleep(0.1)
            done = subprocess.run([*on_rig, *SMR, *hil.split()], cwd=tmp_path, capture_output=True, text=True)
        finally:
            box.kill()
    assert done.returncode == 0, done.stdout + done.stderr
    assert "2 passed" in done.stdout
    assert figures(tmp_path)["missed cycles"] < 30
    assert 0 < figures(tmp_path)["round trip p50, ms"] <= figures(tmp_path)["round trip worst, ms"]


def test_a_slow_answer_does_not_make_the_next_request_late(smr, case, tmp_path, monkeypatch):
    ask = Client.request
    monkeypatch.setattr(Client, "request", lambda *arguments: (ask(*arguments), time.sleep(1))[0])
    case.write_text(
        "duration_s: 30\nrequests: [{at_s: 1, action: hold}, {at_s: 10, action: shutdown}]\n"
        "expect: [{truth: {reactor_mode: 0}, after_s: 10, within_s: 10}]"
    )
    outcome = smr("hil", case, "--plant", "modbus", "--speed", 1000, "--out", tmp_path)
    assert outcome.status == 0, outcome
