import asyncio
import gc
import json
import math
import socket
import time
from contextlib import asynccontextmanager

import pytest
from asyncua import Client, ua

from smr_edge.config.plant import PlantConfig, with_url
from smr_edge.core.errors import InputError, OperationError
from smr_edge.core.frame import Command, Quality
from smr_edge.fieldbus.bus import Fieldbus
from smr_edge.fieldbus.modbus import ModbusSession
from smr_edge.fieldbus.tags import Tags
from smr_sim.faults import Fault
from smr_sim.pwr.reference import reference_plant
from smr_sim.servers.opcua_nodes import PointNode
from smr_sim.servers.pattern import PatternPlant
from smr_sim.servers.server import PlantServer
from smr_sim.servers.timing import ScanTiming
from support.devices import PATIENT_S, all_good, scan_until
from support.independent import mbpoll, node, serial_cable

CONFIG = reference_plant()
FAST = 10_000
HIGHS = tuple(setpoint.high for setpoint in CONFIG.setpoints)
CHANNEL, SETPOINT = CONFIG.channels[0], CONFIG.setpoints[0]


@asynccontextmanager
async def serving(plant=None, **options):
    plant = plant or PatternPlant(CONFIG)
    async with PlantServer(plant, CONFIG, modbus_port=0, **options) as server:
        run = asyncio.create_task(server.run())
        await asyncio.sleep(0)
        yield plant, server
        server.stop()
        await run


def bus_for(url, speed=FAST, period_s=0.1, **device):
    config = with_url(CONFIG, url)
    devices = {name: old.model_copy(update=device) for name, old in config.devices.items()}
    return Fieldbus(config.model_copy(update={"devices": devices}), period_s, speed)


async def test_a_sped_up_plant_steps_once_for_each_scan_on_both_protocols():
    async with serving(speed=FAST, opcua_port=0) as (plant, server):
        await asyncio.sleep(0.05)
        assert plant.time_s == 0
        for url in server.urls.values():
            async with bus_for(url, max_read_registers=20) as bus:
                start_s = plant.time_s
                for scan in range(1, 31):
                    frame = await bus.read()
                    assert all_good(frame) and plant.age_steps(frame.values) == 0
                    assert frame.time_s == pytest.approx(start_s + 0.1 * scan) == plant.time_s
                    await bus.write(Command(HIGHS, 7, scan))
                    await asyncio.sleep(0.02 * (scan == 10))
                assert (frame.readbacks, frame.handshake.heartbeat, bus.facts()) == (HIGHS, 29, ())
                assert (plant.setpoints, plant.controller_id, plant.heartbeat) == (HIGHS, 7, 30)
            plant.apply(Command(tuple(setpoint.low for setpoint in CONFIG.setpoints), 0, 0))


async def test_a_client_that_only_watches_does_not_pace_the_plant():
    async with serving(speed=FAST) as (plant, server):
        watched = {"power": CHANNEL.address}
        async with Tags(
            with_url(CONFIG, server.urls["modbus"]).model_copy(update={"handshake": None}), watched
        ) as tags:
            assert await tags.read() == await tags.read()
    assert (plant.time_s, server.timing.scans) == (0, 0)


async def test_a_sped_up_plant_waits_only_so_long_and_never_outruns_its_speed():
    plant = PatternPlant(CONFIG)
    async with PlantServer(plant, CONFIG, speed=50, wait_s=0.05) as server:
        began_s = time.monotonic()
        await server.run(until_s=10, first_wait_s=0.1)
    assert plant.time_s == pytest.approx(10)
    assert time.monotonic() - began_s > 0.1 + 10 / 50 - 0.06


async def test_what_a_step_raises_comes_out_of_run():
    def leave_range():
        raise OperationError("out of range")

    async with PlantServer(PatternPlant(CONFIG), CONFIG, period_s=0.01, on_step=leave_range) as server:
        with pytest.raises(OperationError):
            await server.run()


async def test_missed_cycles_and_latency_are_seen_from_the_plant():
    async with serving(speed=FAST) as (_, server), bus_for(server.urls["modbus"]) as bus:
        for scan in range(10):
            await bus.read()
            await asyncio.sleep(0.05 * (scan == 8))
            if scan not in (3, 4):
                await bus.write(Command(None, 7, scan))
    assert (server.timing.beats, server.timing.missed_cycles) == (8, 2)
    assert server.timing.latency_s(0.5) <= server.timing.worst_s >= 0.05


def test_latency_quantiles():
    timing = ScanTiming()
    assert math.isnan(timing.latency_s(0.5))
    for index in range(1, 1001):
        timing.scanned(index)
        timing.heartbeat_received(index + index / 1e4, index)
    assert [timing.latency_s(q) for q in (0.5, 0.99, 1)] == pytest.approx([0.05, 0.099, 0.1], rel=0.025)


async def test_a_frozen_clock_leaves_the_readings_good():
    async with serving(speed=FAST) as (plant, server), bus_for(server.urls["modbus"]) as bus:
        await bus.read()
        server.clock_frozen = True
        frames = [await bus.read() for _ in range(5)]
    assert all(map(all_good, frames)) and frames[-1].handshake.clock_stalled
    assert frames[-1].time_s == pytest.approx(plant.time_s)


@pytest.mark.parametrize("speed", [1, FAST])
async def test_no_link_fault_lets_an_old_value_pass_and_each_ends(speed):
    async def suffer(bus, quality):
        def judge(frame):
            # In real time a busy machine may let the plant step between the reply and this check.
            assert not all_good(frame) or plant.age_steps(frame.values) <= (50 if speed == 1 else 2)
            return frame.quality[0]

        await scan_until(bus, lambda frame: judge(frame) == quality)
        assert [fact.kind for fact in bus.facts()] == ["link_lost"] * (quality != Quality.GOOD)

    async with serving(speed=speed, opcua_port=0) as (plant, server):
        for url in server.urls.values():
            async with bus_for(url, speed, timeout_s=0.3 if speed == 1 else None) as bus:
                for kind in ("link_delay", "link_loss", "link_disconnect", "link_frozen"):
                    await suffer(bus, Quality.GOOD)
                    plant.faults = [Fault(kind=kind, severity=0.2 if kind == "link_delay" else 1)]
                    await suffer(bus, Quality.STALE if kind == "link_frozen" else Quality.MISSING)
                    plant.faults = []
                await suffer(bus, Quality.GOOD)


def live_sessions():
    gc.collect()
    return sum(type(thing) in (Client, ModbusSession) for thing in gc.get_objects())


async def test_reconnects_leave_no_tasks_or_sessions_behind():
    of_earlier_tests = live_sessions()
    async with serving(speed=FAST, opcua_port=0) as (_, server):
        for url in server.urls.values():
            async with bus_for(url) as bus:
                for _ in range(12):
                    server.wire.disconnect()
                    await scan_until(bus, lambda frame: not all_good(frame))
                    await scan_until(bus, all_good)
                    for _ in range(10):
                        await bus.read()
                assert bus.reconnects == 12
                assert live_sessions() - of_earlier_tests <= 2
                owners = [task.get_coro().__qualname__ for task in asyncio.all_tasks()]
                assert sum(owner.startswith(("Client.", "Link.")) for owner in owners) <= 4


async def test_a_failed_instrument_is_bad_on_both_protocols():
    failed = [0, next(index for index, channel in enumerate(CONFIG.channels) if channel.discrete)]

    class Failing(PatternPlant):
        def frame(self):
            frame = super().frame()
            frame.values[failed] = math.nan
            return frame

    async with serving(Failing(CONFIG), speed=FAST, opcua_port=0) as (_, server):
        for url in server.urls.values():
            async with bus_for(url) as bus:
                quality = (await bus.read()).quality
                assert list(quality.nonzero()[0]) == failed and set(quality[failed]) == {Quality.BAD}


@pytest.mark.parametrize("protocol", ["modbus", "rtu"])
async def test_mbpoll_reads_and_may_write_only_whole_sound_set_points(protocol, tmp_path):
    plant, offset = PatternPlant(CONFIG), SETPOINT.address.offset
    with serial_cable(tmp_path) as (near, far):
        async with PlantServer(plant, CONFIG, modbus_port=0, serial_port=str(far)) as server:
            url = server.urls["modbus"] if protocol == "modbus" else f"modbus-rtu://{near}"

            def poll(*arguments):
                return asyncio.to_thread(mbpoll, url, *arguments)

            read = await poll(f"-t 4:float -B -r {CHANNEL.address.offset} -c 10")
            assert read == pytest.approx(plant.frame().values[:10], rel=1e-5)
            assert await poll(f"-t 4:int -B -r {CONFIG.handshake.identity.offset}") == [CONFIG.identity]
            assert await poll(f"-t 4:float -B -r {offset}", 42.5) == []
            for refused in [
                (f"-t 4 -r {offset}", 0x7FC0, 0),
                (f"-t 4:float -B -r {offset}", SETPOINT.high + 0.01),
                (f"-t 4 -r {offset}", 0x4100),
                (f"-t 4 -r {offset + 1}", 0, 0x4300),
                (f"-t 4:float -B -r {CHANNEL.address.offset}", 1),
                (f"-t 0 -r {offset}", 1),
                ("-t 4 -r 5000",),
            ]:
                assert await poll(*refused) is None, refused
            assert await poll(f"-t 4:float -B -r {offset}") == [42.5]
    assert plant.setpoints[0] == 42.5


async def test_node_opcua_browses_subscribes_and_writes(tmp_path):
    def run_client(url):
        (device,) = CONFIG.devices.values()
        with node("opcua_client.js", tmp_path, url, device.namespace, CHANNEL.name, SETPOINT.name) as report:
            return json.loads(report)

    async with serving(opcua_port=0) as (plant, server):
        report = await asyncio.to_thread(run_client, server.urls["opcua"])
        async with Client(server.urls["opcua"], timeout=PATIENT_S) as client:
            (endpoint,) = await client.get_endpoints()
            assert [token.TokenType.name for token in endpoint.UserIdentityTokens] == ["Anonymous"]
            with pytest.raises(ua.UaStatusCodeError):
                await client.nodes.namespace_array.write_value(["urn:other"])
    assert {channel.name for channel in CONFIG.channels} <= set(report["names"])
    assert (report["identity"], len(report["changes"])) == (CONFIG.identity, 3)
    assert report["writes"] == ["Good", "BadOutOfRange", "BadOutOfRange", "BadTypeMismatch", "BadNotWritable"]
    assert plant.setpoints[0] == 42.5


async def test_it_listens_on_loopback_and_is_read_only_elsewhere():
    assert not PlantServer(PatternPlant(CONFIG), CONFIG, host="0.0.0.0").writable
    async with serving(speed=FAST, writable=False) as (plant, server), bus_for(server.urls["modbus"]) as bus:
        assert server.urls["modbus"].startswith("modbus://127.0.0.1:")
        await bus.write(Command(HIGHS, 7, 1))
        assert [fact.kind for fact in bus.facts()] == ["write_failed"]
    assert plant.controller_id == 0


async def test_a_port_in_use_is_one_clear_error():
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(InputError, match="already in use"):
        async with PlantServer(PatternPlant(CONFIG), CONFIG, modbus_port=taken.getsockname()[1]):
            pass


def reference_with(addresses):
    """The reference plant on OPC UA, with some points at other addresses."""
    content = CONFIG.model_dump(exclude_unset=True)
    for point in (*content["channels"], *content["setpoints"]):
        point["address"] = addresses.get(point["name"], point["address"])
    content["handshake"]["remote"] = {"node": "status", "bit": 20}
    return PlantConfig.model_validate(content)


async def test_array_elements_and_bits_are_served_and_a_structure_is_refused():
    elements = {c.name: {"node": "all", "index": index} for index, c in enumerate(CONFIG.channels)}
    config = reference_with(elements | {SETPOINT.name: {"node": "demands", "index": 2}})
    plant = PatternPlant(config)
    async with (
        PlantServer(plant, config, opcua_port=0) as server,
        Client(server.urls["opcua"]) as client,
        Tags(with_url(config, server.urls["opcua"]), {"demand": config.setpoints[0].address}) as tags,
    ):
        await tags.write({"demand": SETPOINT.high})
        assert plant.frame().readbacks[0] == SETPOINT.high
        namespace = await client.get_namespace_index(next(iter(config.devices.values())).namespace)
        names = ("all", "demands", "status")
        values, demands, status = await client.read_values(
            [client.get_node(f"ns={namespace};s={n}") for n in names]
        )
        assert values == pytest.approx(plant.frame().values.tolist())
        assert (demands, status) == ([0, 0, SETPOINT.high], 2**20)
    config = reference_with({CHANNEL.name: {"node": "core", "member": "Power"}})
    with pytest.raises(InputError, match="serves no structures"):
        PointNode({0: config.tags()[0]})
