"""Modbus devices that are busy, slow to wake, behind a gateway, or short of functions."""

import asyncio
import os
import termios

import pytest

from smr_edge.config.plant import PlantConfig
from smr_edge.config.supervision import GuardConfig
from smr_edge.core.frame import Command, Quality
from smr_edge.fieldbus.bus import Fieldbus
from smr_edge.fieldbus.survey import survey
from smr_edge.guard.setpoints import Guard
from support.devices import (
    DEMAND,
    HANDSHAKE,
    PATIENT_S,
    ModbusDevice,
    all_good,
    channel,
    plant_content,
    scan_until,
    small_plant,
)

FORTY = [channel(f"c{index}", offset=2 * index) for index in range(40)]
FORTY_VALUES = {2 * index: index for index in range(40)}


def refuse(code, times=None, when=lambda request: True):
    """Answer with an exception, for ever or so many times."""
    refused = []

    async def before_reply(request):
        if len(refused) == times or not when(request):
            return None
        refused.append(request)
        return bytes((1, request[0] | 0x80, code))

    return before_reply


@pytest.mark.parametrize("code", [1, 2, 3, 4, 5, 6, 8])
@pytest.mark.parametrize("times", [1, 7, 100])
async def test_readings_are_back_in_the_first_scan_after_the_device_is(code, times):
    device = ModbusDevice(FORTY_VALUES)
    async with device.on_tcp() as url, Fieldbus(small_plant(url, FORTY), PATIENT_S) as bus:
        device.before_reply, device.requests = refuse(code, times), []
        while len(device.requests) < times:
            await bus.read()
        device.requests.clear()
        assert list((await bus.read()).values) == list(range(40))
        assert len(device.requests) <= 2
        await bus.read()
        assert device.requests[-1] == (3, 0, 80)


async def test_a_point_that_stays_refused_is_read_around_and_delays_no_recovery():
    device = ModbusDevice({offset: value for offset, value in FORTY_VALUES.items() if value != 13})
    async with device.on_tcp() as url, Fieldbus(small_plant(url, FORTY), PATIENT_S) as bus:
        device.before_reply = refuse(4)
        for _ in range(3):
            assert (await bus.read()).quality.all()
        device.before_reply = None
        assert list((await bus.read()).quality.nonzero()[0]) == [13]
        device.requests.clear()
        await bus.read()
        assert sorted(device.requests) == [(3, 0, 26), (3, 26, 2), (3, 28, 52)]


async def test_a_device_that_gives_its_block_only_whole_recovers_too():
    device = ModbusDevice(FORTY_VALUES)
    async with device.on_tcp() as url, Fieldbus(small_plant(url, FORTY), PATIENT_S) as bus:
        device.before_reply = refuse(4)
        assert (await bus.read()).quality.all()
        device.before_reply = refuse(2, when=lambda request: request != (3, 0, 80))
        assert all_good(await bus.read())


async def test_a_device_that_refuses_long_reads_is_soon_asked_only_short_ones():
    device = ModbusDevice(FORTY_VALUES)
    device.before_reply = refuse(3, when=lambda request: request[2] > 20)
    async with device.on_tcp() as url, Fieldbus(small_plant(url, FORTY), PATIENT_S) as bus:
        for _ in range(3):
            device.requests.clear()
            assert all_good(await bus.read())
        assert [count for _, _, count in device.requests] == [20] * 4


@pytest.mark.parametrize(("code", "name"), [(5, "acknowledge"), (8, "memory parity error")])
async def test_exceptions_have_the_specifications_names(code, name):
    device = ModbusDevice(FORTY_VALUES)
    device.before_reply = refuse(code)
    async with device.on_tcp() as url:
        (report,) = await survey(small_plant(url, FORTY[:1]), PATIENT_S)
    assert report.points[0].note == f"Modbus exception {code} ({name})"


def three_units(url, **settings):
    content = plant_content(
        url, [channel(f"c{unit}", device=f"u{unit}", offset=2 * unit) for unit in (1, 2, 3)]
    )
    content["devices"] = {
        f"u{n}": {"url": url, "unit_id": n, "timeout_s": PATIENT_S} | settings for n in (1, 2, 3)
    }
    return content


@pytest.mark.parametrize("line", ["on_tcp", "on_rtu_tcp"])
async def test_units_behind_a_gateway_share_its_one_connection_and_outlive_each_other(line):
    gateway = ModbusDevice(FORTY_VALUES, units=(1, 2, 3))
    gateway.most_connections = 1
    async with getattr(gateway, line)() as url:
        content = three_units(url)
        content["devices"]["u2"]["timeout_s"] = 0.1
        async with Fieldbus(PlantConfig.model_validate(content), PATIENT_S) as bus:
            assert list((await scan_until(bus, all_good)).values) == [1, 2, 3]
            gateway.units.remove(2)
            for _ in range(5):
                assert list((await bus.read()).quality) == [Quality.GOOD, Quality.MISSING, Quality.GOOD]
            gateway.units.add(2)
            assert list((await scan_until(bus, all_good)).values) == [1, 2, 3]
    assert gateway.connections == 1


@pytest.mark.parametrize("zero_transaction", [False, True])
async def test_one_units_late_reply_is_not_another_units_reading(zero_transaction):
    gateway = ModbusDevice(FORTY_VALUES, units=(1, 2, 3))
    gateway.zero_transaction = zero_transaction
    async with gateway.on_tcp() as url:
        content = three_units(url)
        content["devices"]["u1"]["timeout_s"] = 0.1
        content["devices"]["u2"]["unit_id"] = 1  # so that only the transaction id tells the replies apart
        async with Fieldbus(PlantConfig.model_validate(content), PATIENT_S) as bus:
            await scan_until(bus, all_good)
            gateway.before_reply = lambda request: asyncio.sleep(0.15 if request[1] == 2 else 0)
            frame = await bus.read()
            assert frame.quality[0] == Quality.MISSING and frame.values[1] != 1
            gateway.before_reply = None
            assert list((await scan_until(bus, all_good)).values) == [1, 2, 3]


async def test_a_shared_connection_on_which_all_fall_silent_is_opened_again():
    gateway = ModbusDevice(FORTY_VALUES, units=(1, 2, 3))
    async with (
        gateway.on_tcp() as url,
        Fieldbus(PlantConfig.model_validate(three_units(url, timeout_s=0.1)), PATIENT_S) as bus,
    ):
        await scan_until(bus, all_good)
        before, gateway.units = gateway.connections, set()
        await scan_until(bus, lambda _: gateway.connections > before)


async def test_a_device_may_ask_for_a_connection_of_its_own():
    gateway = ModbusDevice(FORTY_VALUES, units=(1, 2, 3))
    async with (
        gateway.on_tcp() as url,
        Fieldbus(PlantConfig.model_validate(three_units(url, own_connection=True)), PATIENT_S) as bus,
    ):
        assert all_good(await bus.read())
    assert gateway.connections == 3


def one_register_points(url, **device):
    content = plant_content(url, FORTY[:1], True, **device)
    content["handshake"] = HANDSHAKE | {"controller_id": {"offset": 113, "type": "uint16"}}
    content["setpoints"] = [DEMAND | {"rate_per_s": 0.1, "address": {"offset": 112, "type": "int16"}}]
    return PlantConfig.model_validate(content)


async def test_a_device_with_only_function_6_is_found_out_and_gets_the_heartbeat_last():
    device = ModbusDevice(FORTY_VALUES)
    device.functions = {3, 6}
    async with device.on_tcp() as url, Fieldbus(one_register_points(url), PATIENT_S) as bus:
        for beat in (1, 2):
            await bus.write(Command((42.0,), 7, beat))
            assert (device.get(112, ">3H"), bus.facts()) == ((42, 7, beat), ())
    assert device.writes == [(16, 112, 3)] + [(6, 112, 1), (6, 113, 1), (6, 114, 1)] * 2


async def test_a_float_is_never_written_in_halves():
    device = ModbusDevice(FORTY_VALUES)
    device.functions = {3, 6}
    async with device.on_tcp() as url, Fieldbus(small_plant(url, FORTY[:1], True), PATIENT_S) as bus:
        await bus.write(Command((42.1,), 7, 1))
        assert device.get(110, ">f") == (0,) and "must fit one register" in bus.facts()[0].message


@pytest.mark.parametrize("line", ["on_serial", "on_rtu_tcp"])
@pytest.mark.parametrize("single_writes", [False, True])
async def test_an_adapters_echo_is_neither_a_reading_nor_an_acknowledgement(line, single_writes):
    device = ModbusDevice({0: 1.5})
    device.echo = True
    async with (
        getattr(device, line)() as url,
        Fieldbus(one_register_points(url, single_writes=single_writes), PATIENT_S) as bus,
    ):
        await bus.write(Command((42.0,), 7, 1))
        frame = await bus.read()
        assert (frame.values[0], frame.readbacks, bus.facts()) == (1.5, (42,), ())
        device.before_reply = refuse(3, when=lambda request: request[0] != 3)
        await bus.write(Command((43.0,), 7, 2))
        assert "illegal data value" in bus.facts()[0].message


@pytest.mark.parametrize(
    ("line", "habit", "key"),
    [
        ("on_tcp", "deaf_after_connect_s", "connect_pause_s"),
        ("on_tcp", "deaf_after_reply_s", "request_pause_s"),
        ("on_serial", "deaf_after_reply_s", "request_pause_s"),
    ],
)
async def test_a_device_gets_the_pause_that_it_needs(line, habit, key):
    device = ModbusDevice(FORTY_VALUES)
    setattr(device, habit, 0.03)
    pause_s = 0.3 if key == "connect_pause_s" else 0.04
    async with (
        getattr(device, line)() as url,
        Fieldbus(small_plant(url, [FORTY[1], FORTY[5]], **{key: pause_s}), PATIENT_S) as bus,
    ):
        assert (list((await bus.read()).values), bus.reconnects) == ([1, 5], 0)


@pytest.mark.parametrize(("version", "two_stop_bits"), [(1, False), (2, True)])
async def test_the_port_is_opened_with_the_stop_bits_of_the_files_version(version, two_stop_bits):
    async with ModbusDevice(FORTY_VALUES).on_serial() as url:
        content = plant_content(url, FORTY[:1], parity="none") | {"version": version}
        (report,) = await survey(PlantConfig.model_validate(content), PATIENT_S)
        port = os.open(url.removeprefix("modbus-rtu://"), os.O_RDONLY | os.O_NOCTTY)
        control_flags = termios.tcgetattr(port)[2]
        os.close(port)
    assert bool(control_flags & termios.CSTOPB) == two_stop_bits
    assert any("8N1" in advice for advice in report.advice) != two_stop_bits


async def test_a_run_back_ramps_a_whole_number_register_at_its_rate():
    device = ModbusDevice(FORTY_VALUES)
    device.put(112, ">h", 80)
    async with device.on_tcp() as url, Fieldbus(plant := one_register_points(url), PATIENT_S) as bus:
        guard, shown = Guard(plant, GuardConfig(run_back={"demand": 50})), []
        for second in range(310):
            shown += (readbacks := (await bus.read()).readbacks)
            guard.track(readbacks, second, second > 0)
            await bus.write(Command(guard.commit(guard.fall_back("run_back", 1.0), second, True), 7, second))
    assert (shown[100], shown[200], shown[300:]) == (70, 60, [50] * 10)
