"""Fieldbus stacks that share no code with ours. `.ci/install-peers` installs them."""

import os
import shutil
import socket
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

PEERS = Path(__file__).parent / "peers"
_FILES = {"libmodbus": Path("/usr/include/modbus/modbus.h"), "node-opcua": PEERS / "node_modules/node-opcua"}


def require(*names):
    for name in names:
        if not (_FILES[name].exists() if name in _FILES else shutil.which(name)):
            give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
            give_up(f"{name} is not installed; run .ci/install-peers")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextmanager
def running(*command, **options):
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE, text=True, **options) as process:
        try:
            yield process
        finally:
            process.kill()


@contextmanager
def serial_cable(folder):
    """The two ends of a null-modem cable."""
    require("socat")
    ends = folder / "ttyA", folder / "ttyB"
    with running("socat", *(f"pty,raw,echo=0,link={end}" for end in ends)) as process:
        while not all(end.exists() for end in ends):
            assert process.poll() is None
            time.sleep(0.01)
        yield ends


def build_libmodbus_server(folder):
    require("libmodbus", "cc")
    program = folder / "modbus_server"
    subprocess.run(["cc", "-Wall", "-o", program, PEERS / "modbus_server.c", "-lmodbus"], check=True)
    return program


def mbpoll(url, options, *written):
    """Run mbpoll once, with offsets from 0. Returns the numbers read, or None if the server refused."""
    require("mbpoll")
    if url.startswith("modbus-rtu"):
        link = ["-m", "rtu", "-b", "19200", "-P", "none", url.removeprefix("modbus-rtu://")]
    else:
        link = ["-p", url.rpartition(":")[2], "127.0.0.1"]
    command = [
        "mbpoll",
        "-0",
        "-1",
        "-o",
        "10",
        *options.split(),
        *link,
        *(["--", *written] if written else []),
    ]
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=30)
    if "Illegal" in done.stderr:
        return None
    assert done.returncode == 0, done.stderr
    return [float(line.split()[1]) for line in done.stdout.splitlines() if line.startswith("[")]


@contextmanager
def node(script, folder, *arguments):
    """Run a node-opcua script, and yield the rest of its line that starts with `ready` or `report`."""
    require("node", "node-opcua")
    environment = os.environ | {"HOME": str(folder), "XDG_CONFIG_HOME": str(folder)}
    with running("node", PEERS / script, folder, *arguments, env=environment) as process:
        line = next((line for line in process.stdout if line.startswith(("ready ", "report "))), None)
        assert line, f"{script} ended early"
        yield line.split(maxsplit=1)[1].strip()
