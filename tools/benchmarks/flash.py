"""How much a running controller writes to its disk, as counted by the kernel's block layer."""

import asyncio
import os
import sys
import time
from pathlib import Path
from typing import NamedTuple

from smr_edge.api.client import Client
from smr_edge.config.controller import load_config, write_config
from smr_edge.core.errors import InputError, OperationError
from smr_sim.plant import Plant
from smr_sim.servers.server import PlantServer

_SECTOR_BYTES = 512  # the unit of the kernel's counters, whatever the device's own
_SECTORS_WRITTEN = 6  # the field of /sys/dev/block/*/stat
# Frames expire after two minutes, so that a short run deletes as much as it adds, as a long one does.
_QUICK_EXPIRY = {"journal": {"recent_s": 120, "around_event_s": 60}}
_WARM_UP_S = 190.0


class Writes(NamedTuple):
    """How much a controller wrote to the disk, and at what scan rate."""

    gb_per_day: float
    cycles_per_s: float


def device_bytes_written(folder: Path) -> int:
    """All that has been written to the folder's partition, the file system's own journal included."""
    device = folder.stat().st_dev
    counters = Path(f"/sys/dev/block/{os.major(device)}:{os.minor(device)}/stat")
    if not counters.exists():
        raise InputError(f"{folder}: is not on a block device")
    return int(counters.read_text().split()[_SECTORS_WRITTEN]) * _SECTOR_BYTES


async def measure(folder: Path, duration_s: float, protocol: str) -> Writes:
    """Run the reference controller against the simulator in real time, with its state in `folder`."""
    device_bytes_written(folder)
    config, state = load_config(None, _QUICK_EXPIRY), folder / "state"
    write_config(config, folder / "controller.yaml")
    plant = Plant()
    plant.advance(config.period_s)  # compiles now, and not in the first scan
    ports = {"opcua_port": 0} if protocol == "opcua" else {"modbus_port": 0}
    async with PlantServer(plant, plant.config, config.period_s, **ports) as server:  # type: ignore[arg-type]
        stepping = asyncio.create_task(server.run())
        options = ["--plant", server.urls[protocol], "--authority", "autonomous", "--http-port", "0"]
        command = [sys.executable, "-m", "smr_tools", "run", str(folder), *options, "--state-dir", str(state)]
        process = await asyncio.create_subprocess_exec(*command, stderr=asyncio.subprocess.DEVNULL)
        try:
            await asyncio.sleep(_WARM_UP_S)
            if process.returncode is not None:
                raise OperationError(f"the controller ended with status {process.returncode}")
            return await asyncio.to_thread(_watch, state, duration_s)
        finally:
            if process.returncode is None:
                process.terminate()
            await process.wait()
            server.stop()
            await stepping


def _watch(state: Path, duration_s: float) -> Writes:
    client = Client.local(state)
    first_cycle, bytes_before, started_s = (
        client.status()["cycle"],
        device_bytes_written(state),
        time.monotonic(),
    )
    time.sleep(duration_s)
    written_bytes, elapsed_s = device_bytes_written(state) - bytes_before, time.monotonic() - started_s
    cycles = client.status()["cycle"] - first_cycle
    return Writes(written_bytes / elapsed_s * 86400 / 1e9, cycles / elapsed_s)
