import asyncio
import math
import os
import subprocess
import sys
import time
from itertools import pairwise

import pytest

from smr_edge.config.plant import PlantConfig
from smr_edge.core.frame import Handshake, Quality
from smr_edge.fieldbus.bus import Fieldbus
from support.devices import (
    IDENTITY,
    PATIENT_S,
    ModbusDevice,
    all_good,
    channel,
    plant_content,
    scan_until,
    small_plant,
)
from support.independent import free_port

# Two reads of the same length, whose replies could be taken for each other.
TWINS = [channel("a", offset=0), channel("b", offset=10)]
TWIN_VALUES = {0: 1.5, 10: 2.5}


def once(action, offset=0, count=2):
    """Misbehave at the next such read only."""
    waiting = [action]

    async def before_reply(request):
        return await waiting.pop()() if waiting and request == (3, offset, count) else None

    return before_reply


async def never(_):
    return b""


async def test_an_absent_peer_is_retried_until_it_comes_and_again_when_it_restarts():
    port = free_port()
    async with Fieldbus(small_plant(f"modbus://127.0.0.1:{port}", TWINS, control=True), PATIENT_S) as bus:
        for value in (1.0, 7.0):
            frame = await bus.read()
            assert list(frame.quality) == [Quality.MISSING] * 2
            assert all(map(math.isnan, [*frame.values, *frame.readbacks]))
            assert frame.handshake == Handshake()
            assert [fact[:2] for fact in bus.facts()] == [("link_lost", "plc")]
            async with ModbusDevice({0: value, 10: 2}).on_tcp(port):
                assert list((await scan_until(bus, all_good)).values) == [value, 2]
                assert (bus.facts(), bus.links()) == ((), {"plc": True})
        assert bus.reconnects == 1


async def test_the_back_off_grows_to_a_cap_and_never_gives_up(monkeypatch):
    waits, sleep = [], asyncio.sleep

    async def no_wait(delay_s):
        waits.extend([delay_s] if asyncio.current_task().get_name() == "link plc" else [])
        await sleep(0)

    monkeypatch.setattr(asyncio, "sleep", no_wait)
    async with Fieldbus(small_plant(f"modbus://127.0.0.1:{free_port()}", TWINS), 0.1):
        while len(waits) < 50:
            await sleep(0.01)
    assert waits[0] <= 0.1
    assert 1 < max(waits) <= 1.5


async def test_a_silent_peer_is_flagged_at_the_first_deadline_and_not_asked_again():
    device = ModbusDevice(TWIN_VALUES)
    async with device.on_tcp() as url, Fieldbus(small_plant(url, TWINS, timeout_s=60), 0.1) as bus:
        await scan_until(bus, all_good)
        device.before_reply, device.requests = never, []
        for _ in range(5):
            async with asyncio.timeout(10):
                assert list((await bus.read()).quality) == [Quality.MISSING] * 2
        assert len(device.requests) <= 1
        assert "deadline" in bus.facts()[0].message


async def test_a_reply_that_misses_its_scan_is_not_shown_in_the_next():
    device, release = ModbusDevice({0: 1.0}), asyncio.Event()

    async def held():
        await release.wait()

    async with device.on_tcp() as url, Fieldbus(small_plant(url, TWINS[:1]), 0.1) as bus:
        await scan_until(bus, all_good)
        device.before_reply = once(held)
        assert not all_good(await bus.read())
        device.put(0, ">f", 2.0)
        release.set()
        await asyncio.sleep(0.05)
        assert (await scan_until(bus, all_good)).values[0] == 2.0


@pytest.mark.parametrize("line", ["on_tcp", "on_serial", "on_rtu_tcp"])
async def test_a_late_reply_is_never_taken_for_a_later_requests(line):
    device = ModbusDevice(TWIN_VALUES)
    device.zero_transaction = True

    async def until_the_next_request():
        device.heard.clear()
        await (device.heard.wait() if line == "on_serial" else asyncio.sleep(0.4))

    async def slowly(request):
        await late(request)
        await asyncio.sleep(0.03)

    late = once(until_the_next_request, offset=10)
    async with (
        getattr(device, line)() as url,
        Fieldbus(small_plant(url, TWINS, timeout_s=0.3), PATIENT_S) as bus,
    ):
        await scan_until(bus, all_good)
        device.before_reply = slowly
        assert not all_good(await bus.read())
        for _ in range(3):
            assert list((await scan_until(bus, all_good)).values) == [1.5, 2.5]


@pytest.mark.parametrize(
    "reply",
    ["0103024040", "010306404000000000", "02030440400000", "01040440400000", "01830b"],
    ids=["short", "long", "another unit", "another function", "gateway"],
)
@pytest.mark.parametrize("line", ["on_tcp", "on_serial", "on_rtu_tcp"])
async def test_a_reply_that_does_not_fit_is_no_reading(line, reply):
    device = ModbusDevice(TWIN_VALUES)
    async with (
        getattr(device, line)() as url,
        Fieldbus(small_plant(url, TWINS, timeout_s=0.1), PATIENT_S) as bus,
    ):
        await scan_until(bus, all_good)
        device.before_reply = once(lambda: asyncio.sleep(0, bytes.fromhex(reply)))
        assert list((await bus.read()).quality) == [Quality.MISSING] * 2
        assert list((await scan_until(bus, all_good)).values) == [1.5, 2.5]


async def test_noise_on_a_serial_line_is_discarded():
    device = ModbusDevice(TWIN_VALUES)
    async with device.on_serial() as url, Fieldbus(small_plant(url, TWINS, timeout_s=0.2), PATIENT_S) as bus:
        for noise in (b"\x01\x03\xf0\x00", b"\xff" * 40, b"\x01\x03\x04\x40\x40\x00\x00\x00\x00"):
            os.write(device.port, noise)
            await asyncio.sleep(0.02)
            assert list((await scan_until(bus, all_good)).values) == [1.5, 2.5]


async def test_a_refused_point_spoils_only_itself_and_comes_back():
    device = ModbusDevice({2 * index: index for index in range(8) if index != 5} | {4: math.nan, 6: math.inf})
    channels = [channel(f"c{index}", offset=2 * index) for index in range(8)]
    async with device.on_tcp() as url, Fieldbus(small_plant(url, channels), PATIENT_S) as bus:
        frame = await bus.read()
        assert [index for index in range(8) if frame.quality[index] == Quality.BAD] == [2, 3, 5]
        assert list(frame.values) == pytest.approx([0, 1, math.nan, math.nan, 4, math.nan, 6, 7], nan_ok=True)
        assert bus.facts() == ()
        device.put(4, ">4f", 2, 3, 4, 5)
        assert list((await scan_until(bus, all_good)).values) == list(range(8))
        await bus.read()
        await bus.read()
        assert device.requests[-2:] == [(3, 0, 16)] * 2


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, [(0, 4), (6, 2)]),
        ({"max_gap": 2}, [(0, 8)]),
        ({"max_gap": 2, "max_read_registers": 3}, [(0, 2), (2, 2), (6, 2)]),
    ],
)
async def test_gaps_are_bridged_only_when_configured(settings, expected):
    device = ModbusDevice({0: 1, 2: 2, 4: 99, 6: 3})
    channels = [channel(f"c{offset}", offset=offset) for offset in (6, 0, 2)]
    async with device.on_tcp() as url, Fieldbus(small_plant(url, channels, **settings), PATIENT_S) as bus:
        device.requests.clear()
        assert list((await bus.read()).values) == [3, 1, 2]
    assert sorted(request[1:] for request in device.requests) == expected


async def test_frozen_registers_are_stale_and_so_is_the_handshake():
    device = ModbusDevice(TWIN_VALUES)
    device.put(2, ">H", 0)

    async def count(_):
        device.put(2, ">H", len(device.requests))

    device.before_reply = count
    life = {"offset": 2, "type": "uint16"}
    async with (
        device.on_tcp() as url,
        Fieldbus(small_plant(url, TWINS, True, life_counter=life), 0.1, 1000) as bus,
    ):
        assert (await bus.read()).handshake == Handshake(IDENTITY, True, 0, 0)
        device.before_reply = None
        frames = [await bus.read() for _ in range(4)]
        assert [frame.quality[0] for frame in frames] == [Quality.GOOD] * 3 + [Quality.STALE]
        assert frames[-1].handshake == Handshake() and math.isnan(frames[-1].values[0])
        assert "life counter is not changing" in bus.facts()[0].message


@pytest.mark.parametrize("shared_line", [False, True])
async def test_a_dead_device_does_not_stall_the_other(shared_line):
    live, dead = ModbusDevice(TWIN_VALUES), ModbusDevice()
    dead.before_reply = never
    async with (live.on_serial if shared_line else live.on_tcp)() as url, dead.on_tcp() as dead_url:
        content = plant_content(url, [TWINS[0], channel("b", device="far", offset=10)])
        content["devices"]["far"] = (
            {"url": url, "unit_id": 2} if shared_line else {"url": dead_url, "timeout_s": 60}
        )
        async with Fieldbus(PlantConfig.model_validate(content), 0.5) as bus:
            for _ in range(5):
                frame = await scan_until(bus, lambda frame: frame.quality[0] == Quality.GOOD)
                assert (frame.values[0], frame.quality[1]) == (1.5, Quality.MISSING)
            assert [fact[:2] for fact in bus.facts()] == [("link_lost", "far")]
            if shared_line:
                live.units.add(2)
                assert list((await scan_until(bus, all_good)).values) == [1.5, 2.5]


async def test_a_slow_device_is_polled_beside_the_scan_and_its_readings_age():
    device = ModbusDevice(TWIN_VALUES)
    device.before_reply = lambda _: asyncio.sleep(0.06)
    async with device.on_tcp() as url, Fieldbus(small_plant(url, TWINS, poll_s=0.3), 0.02) as bus:
        assert list((await scan_until(bus, all_good)).values) == [1.5, 2.5]
        assert all_good(await bus.read())
        device.before_reply = never
        frame = await scan_until(bus, lambda frame: not all_good(frame), limit_s=3)
        assert list(frame.quality) == [Quality.MISSING] * 2


async def test_steps_of_the_wall_clock_change_nothing(monkeypatch):
    device, stamps = ModbusDevice(TWIN_VALUES), []
    async with device.on_tcp() as url, Fieldbus(small_plant(url, TWINS), PATIENT_S) as bus:
        for step_s in (0, 7200, -7200, 0):
            monkeypatch.setattr(time, "time", lambda step_s=step_s: 2e9 + step_s)
            frame = await bus.read()
            assert all_good(frame)
            stamps.append(frame.time_s)
    assert all(0 < later - earlier < 60 for earlier, later in pairwise(stamps))


async def test_scaling_and_units_convert_at_the_edge():
    device = ModbusDevice({2: 145.0377})
    device.put(0, ">h", 2120)
    device.put(1, ">H", 13824)
    channels = [
        channel("temperature", "K", offset=0, type="int16", scale=0.1, unit="degF"),
        channel("level", "%", offset=1, type="uint16", scale=200 / 27648, bias=-25),
        channel("pressure", "MPa", offset=2, unit="psig"),
    ]
    async with device.on_tcp() as url, Fieldbus(small_plant(url, channels), PATIENT_S) as bus:
        assert list((await bus.read()).values) == pytest.approx([373.15, 75, 1.101325])


def test_a_modbus_plant_does_not_import_opc_ua():
    content = plant_content("modbus://127.0.0.1:1", TWINS)
    script = f"""
import sys
from smr_edge.config.plant import PlantConfig
from smr_edge.fieldbus.bus import Fieldbus
Fieldbus(PlantConfig.model_validate({content}), 0.1)
print("asyncua" in sys.modules, "pymodbus" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == ["False", "True"]
