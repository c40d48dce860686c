import json
import subprocess
import sys
import threading
import time

import pytest
import yaml
from distributed import Client, LocalCluster

from smr_edge.config.controller import load_config, write_config
from smr_sim.faults import ACCIDENTS
from smr_tools.campaign.draw import draw_scenario


@pytest.fixture
def quick(tmp_path):
    """No models and a slow scan, since these tests are about the campaign's own machinery."""

    def write(**changes):
        config = load_config(None, {"classifier": None, "period_s": 2, **changes})
        kept = {
            key: value for key, value in config.as_written().items() if key not in ("diagnosis", "margins")
        }
        write_config(type(config).model_validate(kept), tmp_path / "quick.yaml")
        return ["hil", "--config", tmp_path / "quick.yaml", "--jobs", 1]

    return write


def seeds_of(kind):
    return (seed for seed in range(1, 999) if draw_scenario(seed)[0] == kind)


def test_the_draw_covers_every_kind_and_averages_an_hour():
    drawn = [draw_scenario(seed) for seed in range(1, 301)]
    assert len({kind for kind, _ in drawn}) == 5
    assert {fault.kind for _, scenario in drawn for fault in scenario.faults} >= set(ACCIDENTS)
    assert sum(scenario.duration_s for _, scenario in drawn) / 300 >= 3600
    assert all(scenario.requests[0].target != scenario.initial for _, scenario in drawn)
    assert draw_scenario(7) == drawn[6]


def test_a_failure_gives_a_scenario_that_fails_again(smr, quick, tmp_path):
    seed = next(seeds_of("fault-free"))
    hil = quick(supervision={"limits": {"always": {"kind": "stale_input", "channel": "boron_ppm", "max": 0}}})
    outcome = smr(*hil, "--campaign", 1, "--seed", seed, "--out", tmp_path)
    assert outcome.status == 1
    assert "fault-free missions completed: 0 of 1" in outcome.out
    path = tmp_path / f"failures/campaign-{seed}.yaml"
    assert yaml.safe_load(path.read_text())["seed"] == seed
    assert "FAILED" in smr(*hil, path, "--out", tmp_path).out


def test_a_campaign_resumes_after_a_kill_and_refuses_other_settings(smr, quick, tmp_path):
    path = tmp_path / "campaign.jsonl"
    first = smr(*quick(), "--campaign", 2, "--out", tmp_path)
    whole = path.read_text()
    path.write_text(whole[:-20])
    assert smr(*quick(), "--campaign", 2, "--out", tmp_path) == first
    assert path.read_text() == whole
    assert "other settings" in smr(*quick(period_s=1), "--campaign", 2, "--out", tmp_path).err


def test_a_cluster_that_loses_a_worker_gives_the_same_results(smr, quick, tmp_path):
    smr(*quick(), "--campaign", 6, "--out", tmp_path / "local")
    path = tmp_path / "remote/campaign.jsonl"
    options = {"host": "127.0.0.1", "scheduler_port": 0, "dashboard_address": None, "protocol": "tcp://"}
    with LocalCluster(n_workers=0, **options) as cluster, Client(cluster, set_as_default=False) as client:
        command = [sys.executable, "-m", "distributed.cli.dask_worker", cluster.scheduler_address]
        command += ["--no-nanny", "--no-dashboard", "--nthreads=1", "--host=127.0.0.1"]
        workers = [subprocess.Popen(command, stderr=subprocess.DEVNULL) for _ in range(2)]

        def kill_one_at_work():
            while not (
                all(client.processing().values()) or (path.exists() and path.read_text().count("\n") > 4)
            ):
                time.sleep(0.05)
            workers[0].kill()

        try:
            client.wait_for_workers(2, timeout=120)
            killer = threading.Thread(target=kill_one_at_work, daemon=True)
            killer.start()
            smr(*quick(), "--campaign", 6, "--out", path.parent, "--scheduler", cluster.scheduler_address)
            killer.join(5)
            assert workers[0].poll() == -9
        finally:
            for worker in workers:
                worker.kill()
                worker.wait()
    assert path.read_text() == (tmp_path / "local/campaign.jsonl").read_text()
    assert [json.loads(line).get("seed") for line in path.read_text().splitlines()] == [
        None,
        1,
        2,
        3,
        4,
        5,
        6,
    ]
