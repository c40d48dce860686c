import asyncio
import math

import pytest

from smr_edge.config.fieldbus import Address
from smr_edge.config.plant import PlantConfig
from smr_edge.core.errors import InputError, OperationError
from smr_edge.core.frame import Command
from smr_edge.fieldbus.bus import Fieldbus
from smr_edge.fieldbus.tags import Tags
from support.devices import (
    DEMAND,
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

POWER = [channel("power", offset=0)]
COMMAND = Command((42.0,), 7, 1)


def failures(bus):
    return " ".join(fact.message for fact in bus.facts() if fact.kind == "write_failed")


async def test_a_command_is_one_write_and_a_bare_heartbeat_leaves_the_set_points():
    device = ModbusDevice({0: 1})
    async with device.on_tcp() as url, Fieldbus(small_plant(url, POWER, True), PATIENT_S) as bus:
        await bus.write(COMMAND)
        await bus.write(Command(None, 7, 2))
        frame = await bus.read()
    assert device.writes == [(16, 110, 5), (16, 112, 3)]
    assert (frame.readbacks, frame.handshake[:4]) == ((42.0,), (IDENTITY, True, 7, 2))


async def test_split_writes_keep_values_whole_and_end_with_the_heartbeat():
    device = ModbusDevice({0: 1, 150: 0, 160: 33})
    async with device.on_tcp() as url:
        content = plant_content(url, POWER, True, max_write_registers=2)
        scaled = {"offset": 150, "type": "int16", "scale": 0.1}
        content["setpoints"] = [
            DEMAND,
            DEMAND | {"name": "b", "address": scaled, "readback": {"offset": 160}},
        ]
        async with Fieldbus(PlantConfig.model_validate(content), PATIENT_S) as bus:
            await bus.write(Command((1.0, 25.06), 7, 1))
            assert (await bus.read()).readbacks == (1.0, 33.0)
    assert device.writes == [(16, 110, 2), (16, 150, 1), (16, 112, 2), (16, 114, 1)]
    assert device.get(150, ">h") == (251,)


async def test_nothing_is_written_to_another_plant():
    device = ModbusDevice({0: 1})
    device.put(100, ">I", 5)
    async with device.on_tcp() as url, Fieldbus(small_plant(url, POWER, True), PATIENT_S) as bus:
        assert (await bus.read()).handshake.identity == 5
        await bus.write(COMMAND)
        assert "identity" in failures(bus)
    assert device.writes == []


async def test_a_new_connection_takes_no_write_until_its_identity_is_read():
    port, device = free_port(), ModbusDevice({0: 1})
    async with Fieldbus(small_plant(f"modbus://127.0.0.1:{port}", POWER, True), PATIENT_S) as bus:
        async with device.on_tcp(port):
            await scan_until(bus, all_good)
        await bus.read()
        async with device.on_tcp(port):
            while not bus.scanners[0].link.session:
                await asyncio.sleep(0.01)
            await bus.write(COMMAND)
            assert device.writes == []
            await bus.read()
            await bus.write(COMMAND)
            assert len(device.writes) == 1
            device.put(100, ">I", 5)
            await bus.read()
            await bus.write(COMMAND)
            assert len(device.writes) == 1


async def test_each_device_that_takes_a_set_point_proves_its_own_identity():
    first, second = ModbusDevice({0: 1}), ModbusDevice()
    second.put(100, ">I", 5)
    async with first.on_tcp() as url, second.on_tcp() as second_url:
        content = plant_content(url, POWER, True)
        content["devices"]["drive"] = {"url": second_url, "identity": {"offset": 100, "type": "uint32"}}
        content["setpoints"] = [DEMAND | {"address": {"device": "drive", "offset": 110}}]
        async with Fieldbus(PlantConfig.model_validate(content), PATIENT_S) as bus:
            assert (await bus.read()).handshake.identity == 5
            await bus.write(COMMAND)
            assert second.writes == []
            second.put(100, ">I", IDENTITY)
            assert (await bus.read()).handshake.identity == IDENTITY
            await bus.write(COMMAND)
            second.before_reply = lambda _: asyncio.sleep(0, b"\x01\x83\x0b")
            assert (await bus.read()).handshake.identity == IDENTITY
    assert second.get(110, ">f") == (42.0,)


async def test_an_unanswered_write_is_read_back_and_never_repeated_or_queued_behind():
    device = ModbusDevice({0: 1})

    async def swallow(request):
        return b"" if request[0] == 16 else None

    device.before_reply = swallow
    async with device.on_tcp() as url, Fieldbus(small_plant(url, POWER, True, timeout_s=1.5), 0.1) as bus:
        await scan_until(bus, all_good)
        await asyncio.gather(bus.write(COMMAND), bus.write(Command((43.0,), 7, 2)))
        await bus.read()
        await bus.write(Command((44.0,), 7, 3))
        assert (await scan_until(bus, all_good)).readbacks == (42.0,)
        assert len(device.writes) == 1
        device.before_reply = None
        await bus.write(Command((45.0,), 7, 4))
        assert (await scan_until(bus, all_good)).readbacks == (45.0,)
        assert failures(bus) == ""


@pytest.mark.parametrize(("value", "cause"), [(math.inf, "not finite"), (1e39, "does not fit")])
async def test_a_number_that_the_register_cannot_hold_is_not_written(value, cause):
    device = ModbusDevice({0: 1})
    async with device.on_tcp() as url, Fieldbus(small_plant(url, POWER, True), PATIENT_S) as bus:
        await bus.write(Command((value,), 7, 1))
        assert cause in failures(bus)
    assert device.writes == []


async def test_a_set_point_that_the_guard_leaves_alone_is_skipped_and_the_heartbeat_goes_on():
    devices = [ModbusDevice({0: 1}), ModbusDevice({0: 1})]
    for device, setpoints in zip(devices, [(math.nan,), None], strict=True):
        async with device.on_tcp() as url, Fieldbus(small_plant(url, POWER, True), PATIENT_S) as bus:
            await bus.write(Command(setpoints, 7, 1))
            assert failures(bus) == ""
    assert devices[0].writes == devices[1].writes != []


async def test_a_refused_write_is_a_fact_until_one_succeeds():
    device = ModbusDevice({0: 1})

    async def refuse(request):
        return b"\x01\x90\x03" if request[0] == 16 else None

    async with device.on_tcp() as url, Fieldbus(small_plant(url, POWER, True), PATIENT_S) as bus:
        device.before_reply = refuse
        await bus.write(COMMAND)
        await bus.read()
        assert "demand" in failures(bus) and "illegal data value" in failures(bus)
        device.before_reply = None
        await bus.write(COMMAND)
        assert bus.facts() == ()


async def test_extra_tags_are_read_and_written_under_the_same_identity_rule():
    device = ModbusDevice({0: 1, 50: 3})
    addresses = {"leak": Address(offset=50, scale=2), "gone": Address(table="input", offset=60)}
    async with device.on_tcp() as url, Tags(small_plant(url, POWER, True), addresses) as tags:
        assert await tags.read() == pytest.approx({"leak": 6, "gone": math.nan}, nan_ok=True)
        await tags.write({"leak": 1})
        with pytest.raises(InputError, match="gone is written"):
            await tags.write({"gone": 1})
        device.put(100, ">I", 5)
        with pytest.raises(OperationError, match="identity"):
            await tags.write({"leak": 9})
    assert device.get(50, ">f") == (0.5,)
