"""The baselines, each a process of its own that scans a server of its own."""

import asyncio
import json
import socket
import sys
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import onnx

from benchmarks.speed import gateway
from benchmarks.speed.layouts import side_by_side
from smr_edge.bundles.bundle import load_bundle
from smr_edge.config.controller import Config
from smr_edge.core.errors import OperationError
from smr_tools.board.paced import Cost
from smr_tools.board.process import cpu_s, resident_mib
from smr_tools.board.stand_in import StandIn, served
from smr_tools.rig.boxes import START_S, wait_until

# A stand-in makes a frame only when it is read in a step, so with short steps its frames count the scans.
_STEP_S = 0.025


class Peer:
    """A running process that the controller is compared with."""

    def __init__(self, name: str, pid: int, plant: StandIn) -> None:
        self._name, self._pid, self._plant = name, pid, plant

    async def measure(self, duration_s: float) -> Cost:
        frames, cpu_before_s = self._plant.frames, cpu_s(self._pid)
        await asyncio.sleep(duration_s)
        if self._plant.frames == frames:
            raise OperationError(f"{self._name} has stopped scanning")
        return Cost(self._plant.frames - frames, cpu_s(self._pid) - cpu_before_s, resident_mib(self._pid))


@asynccontextmanager
async def _process(
    arguments: Sequence[object], log: Path, environment: Mapping[str, str] | None = None
) -> AsyncIterator[int]:
    with log.open("wb") as file:
        process = await asyncio.create_subprocess_exec(
            *map(str, arguments),
            stdin=asyncio.subprocess.PIPE,
            stdout=file,
            stderr=file,
            cwd=log.parent,
            env=environment,
        )
    try:
        yield process.pid
    finally:
        if process.returncode is None:
            process.kill()
        await process.wait()


def _last_words(log: Path) -> str:
    return " ".join(log.read_text(errors="replace").splitlines()[-2:]) or "nothing"


@asynccontextmanager
async def bare_loop(config: Config) -> AsyncIterator[Peer]:
    """Run a loop that only reads the channels and calls the classifier, while the context is open."""

    async def scanning() -> bool:
        return plant.frames > 2

    config, plant = side_by_side(config), StandIn(config)
    assert config.classifier
    graph = onnx.load_from_string(load_bundle(config.classifier).networks["network"]).graph
    async with served(config, lambda _: plant, _STEP_S) as (local, _):
        (device,), channels = local.plant.devices.values(), local.plant.channels
        settings = {
            "url": device.url,
            "namespace": device.namespace,
            "nodes": [channel.address.node for channel in channels],
            "offset": channels[0].address.offset,
            "period_s": config.period_s,
            "network": str(config.classifier / "network.onnx"),
            "features": graph.input[0].type.tensor_type.shape.dim[1].dim_value,
        }
        arguments = [
            sys.executable,
            "-m",
            "smr_tools.rig.child",
            f"{__package__}.bare_loop",
            json.dumps(settings),
        ]
        with TemporaryDirectory(prefix="smr-bench-") as name:
            log = Path(name, "log")
            async with _process(arguments, log) as pid:
                await wait_until(scanning, START_S, lambda: f"the bare loop says: {_last_words(log)}")
                yield Peer("the bare loop", pid, plant)


@asynccontextmanager
async def broker(folder: Path) -> AsyncIterator[int]:
    """Run mosquitto, and yield its port. `broker.log` in the folder shows each message's sender and topic."""
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    settings = folder / "mosquitto.conf"
    settings.write_text(f"listener {port} 127.0.0.1\nallow_anonymous true\nlog_type all\nlog_dest stderr\n")
    async with _process([gateway.broker(), "-c", settings], folder / "broker.log"):
        yield port


@asynccontextmanager
async def thingsboard(config: Config, python: Path) -> AsyncIterator[Peer]:
    """Run the ThingsBoard gateway against a local plant and broker, while the context is open."""

    async def forwarding() -> bool:
        return b"v1/gateway/telemetry" in (folder / "broker.log").read_bytes()

    config, plant = side_by_side(config), StandIn(config)
    with TemporaryDirectory(prefix="smr-bench-") as name:
        folder, log = Path(name), Path(name, "gateway.log")
        async with served(config, lambda _: plant, _STEP_S) as (local, _), broker(folder) as port:
            main = Path(__file__).with_name("gateway_main.py")
            # The environment is empty, because a variable such as `host` would override the settings.
            async with _process(
                [python, "-I", main, gateway.write_settings(folder, local, port)], log, {}
            ) as pid:
                await wait_until(
                    forwarding, START_S, lambda: f"the gateway forwards nothing: {_last_words(log)}"
                )
                yield Peer("the gateway", pid, plant)
