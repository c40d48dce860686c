"""A real Dask scheduler with two worker processes, one of which is killed in each command."""

import os
import subprocess
import sys
import time
from contextlib import contextmanager

import dask
import pytest
from distributed import LocalCluster, SchedulerPlugin

from smr_edge.config.controller import load_config, write_config
from smr_edge.core.errors import OperationError
from smr_training import parallel
from smr_training.parallel import on_cluster, parallel_map
from support.tank import write_tank

STUDY = """
model: {%s}
inputs:
  flooding_rate_m_s: {distribution: uniform, min: 0.04, max: 0.08}
fixed: {prior_power_percent: 90, initial_clad_temperature_k: 900, pressure_kpa: 400, inlet_subcooling_k: 40}
samples: 250
sobol_samples: 8
"""


def scheduler():
    return LocalCluster(
        n_workers=0,
        host="127.0.0.1",
        protocol="tcp://",
        dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard": False},
    )


@contextmanager
def worker(cluster, name):
    command = [sys.executable, "-m", "distributed.cli.dask_worker", cluster.scheduler_address]
    command += ["--no-nanny", "--no-dashboard", "--nthreads=1", "--host=127.0.0.1", f"--name={name}"]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        try:
            while name not in cluster.scheduler.aliases:
                assert process.poll() is None
                time.sleep(0.05)
            yield process
        finally:
            process.kill()
    while name in cluster.scheduler.aliases:
        time.sleep(0.05)


@pytest.fixture(scope="module")
def cluster():
    with scheduler() as cluster, worker(cluster, "survivor"):
        yield cluster


class KillAtFirstResult(SchedulerPlugin):
    """The worker dies with a result that nobody has fetched, and with whatever else it was given."""

    def __init__(self, scheduler, process):
        self.scheduler, self.process = scheduler, process

    def transition(self, key, start, finish, *args, **details):
        if finish == "memory" and details.get("worker") == self.scheduler.aliases.get("doomed", ""):
            self.process.kill()


@pytest.fixture
def both_ways(smr, cluster, tmp_path, monkeypatch):
    """Run a command here and on the cluster. Returns the files, once they and the output have agreed."""

    def run_in(name, *arguments):
        (tmp_path / name).mkdir()
        monkeypatch.chdir(tmp_path / name)
        status, out, _ = smr(*arguments)
        return status, out, {path.name: path.read_bytes() for path in (tmp_path / name).rglob("*.*")}

    def run(*arguments):
        local = run_in("local", *arguments, "--jobs", 1)
        with worker(cluster, "doomed") as process:
            cluster.scheduler.add_plugin(KillAtFirstResult(cluster.scheduler, process), name="killer")
            remote = run_in("remote", *arguments, "--scheduler", cluster.scheduler_address)
            cluster.scheduler.remove_plugin("killer")
            assert process.wait(60) == -9
        assert remote == local
        return local[2]

    return run


def test_a_campaign(both_ways, tmp_path):
    config = load_config(None, {"classifier": None, "period_s": 2})
    kept = {key: value for key, value in config.as_written().items() if key not in ("diagnosis", "margins")}
    del kept["stages"]["estimates"]  # they need a reading every second
    write_config(type(config).model_validate(kept), tmp_path / "quick.yaml")
    files = both_ways("hil", "--config", "../quick.yaml", "--campaign", 4, "--out", "results")
    assert files["campaign.jsonl"].count(b'"seed"') == 4


def test_a_campaign_on_a_users_model(both_ways, tmp_path):
    files = both_ways("hil", "--config", write_tank(tmp_path), "--campaign", 4, "--out", "results")
    assert files["campaign.jsonl"].count(b'"model_failed": false') == 4


def test_a_data_set(both_ways):
    files = both_ways("dataset", "--runs", 3, "--accident-runs", 1, "--period-s", 10, "--out", "runs.csv")
    assert files["runs.csv"].count(b"\n") == 1 + 3 * 150 + 8 * 36


def test_a_study(both_ways, tmp_path):
    (tmp_path / "study.yaml").write_text(STUDY % "case: reference-plant")
    files = both_ways("uq", "../study.yaml", "--table", "samples.csv")
    assert files["samples.csv"].count(b"\n") == 251 and b"Sobol indices" in files["study.html"]


def test_a_surrogate_travels_and_a_workers_refusal_comes_back(smr, cluster, tmp_path):
    study, there = tmp_path / "study.yaml", ("--scheduler", cluster.scheduler_address)
    command = ("uq", study, "--out", tmp_path / "report.html")
    study.write_text(STUDY % "surrogate: reflood-peak")
    assert smr(*command, *there)[:2] == (0, smr(*command).out)
    study.write_text((STUDY % "case: reference-plant").replace("max: 0.08", "max: 8"))
    status, _, err = smr(*command, *there)
    assert status == 2 and "a sample cannot be run" in err


def test_a_worker_of_another_release_is_refused(smr, cluster, tmp_path, monkeypatch):
    (tmp_path / "smr_edge-99.dist-info").mkdir()
    (tmp_path / "smr_edge-99.dist-info/METADATA").write_text("Name: smr-edge\nVersion: 99\n")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    with worker(cluster, "newer"):
        status, _, err = smr("dataset", "--out", tmp_path / "a.csv", "--scheduler", cluster.scheduler_address)
    assert status == 1 and "has smr-edge 99" in err


def test_a_task_that_kills_its_workers_gets_one_message():
    with scheduler() as cluster, worker(cluster, "only"):
        cluster.scheduler.allowed_failures = 0
        with pytest.raises(OperationError, match="died"), on_cluster(cluster.scheduler_address):
            list(parallel_map(os._exit, [1], "Dying"))


def test_a_scheduler_that_goes_away_gets_one_message_and_no_file(smr, tmp_path, monkeypatch):
    class Stop(SchedulerPlugin):
        def update_graph(self, scheduler, **details):
            scheduler.loop.add_callback(scheduler.close)

    monkeypatch.setattr(parallel, "_CONNECT_S", 2)  # for so long the client tries to return
    with dask.config.set({"distributed.comm.timeouts.connect": 2}), scheduler() as cluster:
        cluster.scheduler.add_plugin(Stop())
        status, _, err = smr("dataset", "--out", tmp_path / "a.csv", "--scheduler", cluster.scheduler_address)
    assert status == 1 and "no worker yet" in err and "lost the Dask scheduler" in err
    assert not list(tmp_path.iterdir())
