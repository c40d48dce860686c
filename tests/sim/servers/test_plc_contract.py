"""The rules of docs/plc.md, on the simulated plant over a real socket."""

import asyncio
import re
from contextlib import asynccontextmanager
from pathlib import Path

import pytest
import yaml

from smr_edge.config.plant import PlantConfig, with_url
from smr_edge.core.frame import Command
from smr_edge.fieldbus.bus import Fieldbus
from smr_sim.plant import Plant
from smr_sim.servers.server import PlantServer
from support.devices import PATIENT_S, ModbusDevice, all_good

DOCS = Path(__file__).parents[3] / "docs"
FAST = 10_000


def example(page):
    (text,) = re.findall(r"```yaml\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)
    return PlantConfig.model_validate(yaml.safe_load(text), context={"folder": DOCS})


@asynccontextmanager
async def connected():
    plant = Plant(hold_after_s=1, shutdown_after_s=3)
    async with PlantServer(plant, plant.config, speed=FAST, modbus_port=0) as server:
        run = asyncio.create_task(server.run())
        async with Fieldbus(with_url(plant.config, server.urls["modbus"]), 0.1, FAST) as bus:
            yield plant, bus
        server.stop()
        await run


async def scans(bus, count, command=None):
    for scan in range(count):
        if command:
            await bus.write(command(scan))
        frame = await bus.read()
    return frame


async def test_identity_life_counter_and_clock():
    async with connected() as (plant, bus):
        frame = await scans(bus, 20)
    assert all_good(frame) and frame.handshake == (plant.config.identity, True, 0, 0, False)
    assert frame.time_s == pytest.approx(plant.time_s)


async def test_the_watchdog_arms_at_the_first_beat_and_wants_a_change():
    async with connected() as (plant, bus):
        await scans(bus, 40)
        assert plant.watchdog == "disarmed"
        await scans(bus, 40, lambda scan: Command(None, 7, (65_520 + 3 * scan) % 2**16))
        assert plant.watchdog == "armed"
        await scans(bus, 15, lambda _: Command(None, 7, 5))
        assert plant.watchdog == "holding"
        await scans(bus, 30)
        assert plant.watchdog == "shut_down"


async def test_a_hand_over_disarms_the_watchdog():
    async with connected() as (plant, bus):
        await scans(bus, 5, lambda scan: Command(None, 7, scan + 1))
        await bus.write(Command(None, 0, 6))
        assert ((await scans(bus, 40)).handshake.controller_id, plant.watchdog) == (0, "disarmed")


async def test_set_points_are_followed_only_in_remote():
    async with connected() as (plant, bus):
        before = (await bus.read()).readbacks
        lower = (before[0] - 1, *before[1:])
        for remote, expected in ((False, before), (True, lower)):
            plant.set_remote(remote)
            frame = await scans(bus, 3, lambda scan: Command(lower, 7, scan + 1))
            assert (frame.handshake.remote, frame.readbacks) == (remote, pytest.approx(expected))


async def test_the_example_map_takes_one_read_and_one_write_a_cycle():
    device = ModbusDevice()
    device.put(0, ">IHHIffHH", 471100, 1, 0, 0, 55.5, 50, 0, 0)

    async def count(_):
        device.put(3, ">H", len(device.requests))

    device.before_reply = count
    async with device.on_tcp() as url, Fieldbus(with_url(example("plc.md"), url), PATIENT_S) as bus:
        device.requests.clear()
        assert list((await bus.read()).values) == [55.5]
        await bus.write(Command((51.0,), 7, 1))
    assert device.requests == [(3, 0, 12), (16, 8, 4)]


def test_the_example_with_two_devices_is_valid():
    assert [tag.device for tag in example("fieldbus.md").tags()] == ["plc", "meter", "meter", "plc"]
