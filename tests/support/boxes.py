"""Running installed copies of smr-edge against the simulator."""

import asyncio
import os
import shutil
import subprocess

from smr_edge.api.client import Client
from smr_edge.core.errors import OperationError
from smr_sim.faults import Fault
from smr_sim.plant import Plant
from smr_sim.servers.server import PlantServer

# As root, installs run in a namespace that has no network but its own loopback.
_WITH_LOOPBACK = ["sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
_CAN_ISOLATE = os.geteuid() == 0 and shutil.which("unshare") and shutil.which("ip")
OFFLINE = ["unshare", "--net", *_WITH_LOOPBACK] if _CAN_ISOLATE else []


def run(*command, **options):
    return subprocess.run([str(part) for part in command], capture_output=True, text=True, **options)


async def control_plant(smr, state, protocol="modbus", duration_s=30, target="power_90", leak_at_s=None):
    """Run `smr` in control of the plant, ask for a target, and return the plant and the last status."""
    plant = Plant(seed=5, faults=[Fault(kind="coolant_leak", onset_s=leak_at_s)] if leak_at_s else [])
    plant.advance(0.1)
    async with PlantServer(plant, plant.config, speed=1000, wait_s=120, **{f"{protocol}_port": 0}) as server:
        options = ["--plant", server.urls[protocol], "--authority", "autonomous", "--speed", "1000"]
        command = [*smr, "run", *options, "--http-port", "0", "--state-dir", state]
        process = await asyncio.create_subprocess_exec(*map(str, command))
        try:
            stepping = asyncio.create_task(server.run(first_wait_s=600))
            client = await asyncio.wait_for(_client(state, process), 600)
            if target:
                assert (await asyncio.to_thread(client.request, "target", target, "maneuver")).accepted
            until_s = plant.time_s + duration_s
            while plant.time_s < until_s and not stepping.done():
                await asyncio.sleep(0.05)
            status = await asyncio.to_thread(client.status)
        finally:
            process.terminate()
            await process.wait()
            server.stop()
        await stepping
    return plant, status


async def _client(state, process):
    while process.returncode is None:
        try:
            client = Client.local(state)
            if (await asyncio.to_thread(client.status))["cycle"]:
                return client
        except OperationError:
            pass
        await asyncio.sleep(0.05)
    raise AssertionError(f"the controller ended with status {process.returncode}")
