import re
import signal
import sys
from contextlib import contextmanager

import pytest
import yaml

from benchmarks.links import Episode, LinkFigures, LinkResults, measure
from smr_sim.pwr.reference import reference_plant
from support.devices import channel, plant_content
from support.independent import free_port, running

FREE_PORTS = ("--opcua-port", 0, "--modbus-port", 0)


@contextmanager
def simulator(*arguments):
    with running(sys.executable, "-m", "smr_tools", "sim", *FREE_PORTS, *arguments) as process:
        yield process, dict(process.stdout.readline().split() for _ in range(2))


def test_check_reads_the_simulator_on_both_protocols_and_writes_nothing(smr):
    with simulator("--speed", 100, "--wait", 60) as (process, urls):
        for url in urls.values():
            status, out, err = smr("check", "--plant", url)
            assert (status, err) == (0, "")
            for point in reference_plant().channels:
                assert re.search(rf"^  {point.name} +\S+  {re.escape(point.unit)} +good$", out, re.MULTILINE)
            assert float(re.search(r"neutron_power_pct +(\S+)", out)[1]) == pytest.approx(100, abs=2)
            assert re.search(r"handshake controller_id +0 ", out)
        process.send_signal(signal.SIGTERM)
        assert "in condition power_operation" in process.stdout.read()
        assert process.wait() == 0


def test_sim_plays_a_scenarios_faults(smr, tmp_path):
    path = tmp_path / "leak.yaml"
    path.write_text("faults: [{kind: coolant_leak, onset_s: 1}]\n")
    status, out, _ = smr("sim", path, *FREE_PORTS, "--speed", 1000, "--wait", 0.01, "--duration", 30)
    assert status == 0 and "Stopped at 30.0 s in condition coolant_leak" in out


@pytest.mark.parametrize(
    "extra", [{"classifier": "nowhere"}, {"api": {"console": "nowhere"}}, {"authority": "autonomous"}]
)
def test_check_refuses_what_the_controller_would(smr, tmp_path, extra):
    plant = plant_content(f"modbus://127.0.0.1:{free_port()}", [channel("power", offset=0)])
    (tmp_path / "controller.yaml").write_text(yaml.safe_dump({"plant": plant} | extra))
    status, out, err = smr("check", tmp_path)
    assert (status, out) == (2, "") and ("nowhere" in err or "autonomous" in err)


def test_check_fails_without_a_plant(smr):
    status, out, err = smr("check", "--plant", f"modbus://127.0.0.1:{free_port()}")
    assert status == 1 and "missing" in out and "connection refused" in err


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("check", "--plant", "127.0.0.1:502"), "is not opc.tcp://HOST:PORT"),
        (("sim", "--speed", 0), "above 0"),
        (("sim", "--speed", "nan"), "--speed takes a finite number"),
        (("export", ".", "--out", "x.csv", "--period-s", "inf"), "--period-s takes a finite number"),
        (
            ("reflood", "feba", "--out", "x.csv", "--elevation-m", "inf"),
            "--elevation-m takes a finite number",
        ),
        (("sim", *FREE_PORTS, "--serial-port", "/nowhere/tty"), "cannot be opened as a serial port"),
    ],
)
def test_bad_input_is_one_message(smr, arguments, cause):
    status, _, err = smr(*arguments)
    assert status == 2 and cause in err and err.count("\n") == 1


def test_the_link_benchmark_sees_an_outage_on_each_link():
    result = measure([Episode("link_disconnect", 1.0, 0.4, True)], lambda done: None)
    assert set(result.figures) == {"opcua", "modbus", "rtu"}
    for figures in result.figures.values():
        assert figures.good_frames and not figures.wrong_frames and len(figures.returns_s) == 1


def test_the_link_benchmark_names_each_miss():
    assert LinkResults({"a": LinkFigures(9, 0, 2, 3, [2.9])}, [80, 81], [8, 8]).misses() == []
    assert len(LinkResults({"a": LinkFigures(9, 1, 4, 4, [3.1])}, [80, 83], [8, 9]).misses()) == 5


@pytest.mark.parametrize(
    "api",
    [
        "tls: {certificate: absent, key: box.key}",
        "webhook: {url: 'https://localhost/hook', token_file: absent}",
        "webhook: {url: 'https://localhost/hook', ca_file: absent}",
    ],
)
def test_check_names_a_missing_secret_before_it_connects(smr, tmp_path, api):
    smr("init", tmp_path)
    (tmp_path / "controller.yaml").write_text(f"plant: plant.yaml\napi:\n  {api}\n")
    outcome = smr("check", tmp_path)
    assert (outcome.status, outcome.out) == (2, "") and str(tmp_path / "absent") in outcome.err
