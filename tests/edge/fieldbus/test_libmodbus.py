"""The controller's side against libmodbus, with mbpoll as the witness of what was written."""

from contextlib import ExitStack

import pytest

from smr_edge.config.plant import PlantConfig
from smr_edge.core.frame import Command, Quality
from smr_edge.fieldbus.bus import Fieldbus
from support.devices import (
    DEMAND,
    IDENTITY,
    PATIENT_S,
    all_good,
    channel,
    plant_content,
    scan_until,
    small_plant,
)
from support.independent import build_libmodbus_server, free_port, mbpoll, running, serial_cable

CONTENTS = [
    *("h:100:0001", "h:101:1171", "h:102:1"),
    *("h:0:4145", "h:1:70a4", "i:0:70a4", "i:1:c145", "i:2:ff85", "i:3:0008"),
    *("i:4:4009", "i:5:21fb", "i:6:5444", "i:7:2d18", "c:9:1", "d:2:1"),
]
CHANNELS = [
    (channel("holding", offset=0), 12.34),
    (channel("swapped", table="input", offset=0, order="CDAB"), -12.34),
    (channel("tenths", table="input", offset=2, type="int16", scale=0.1), -12.3),
    (channel("flag", table="input", offset=3, bit=3), 1),
    (channel("double", table="input", offset=4, type="float64"), 3.14159265),
    *[(channel(f"coil{bit}", table="coil", offset=bit), bit == 9) for bit in range(11)],
    *[(channel(f"contact{bit}", table="discrete", offset=bit), bit == 2) for bit in (1, 2)],
]


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return build_libmodbus_server(tmp_path_factory.mktemp("libmodbus"))


@pytest.fixture(params=["tcp", "rtu"])
def url(request, program, tmp_path):
    with ExitStack() as stack:
        near, far = stack.enter_context(serial_cable(tmp_path)) if request.param == "rtu" else (None, 0)
        port = stack.enter_context(running(program, far, *CONTENTS)).stdout.readline().strip()
        yield f"modbus-rtu://{near}" if near else f"modbus://127.0.0.1:{port}"


async def test_all_four_tables_are_read(url):
    channels = [point for point, _ in CHANNELS] + [channel("beyond", table="input", offset=200)]
    life = {"table": "input", "offset": 199, "type": "uint16"}
    async with Fieldbus(small_plant(url, channels, True, life_counter=life), PATIENT_S) as bus:
        frame = await bus.read()
    assert list(frame.values[:-1]) == pytest.approx([float(value) for _, value in CHANNELS])
    assert list(frame.quality) == [Quality.GOOD] * len(CHANNELS) + [Quality.BAD]
    assert frame.handshake.identity == IDENTITY


async def test_registers_and_coils_are_written(url):
    content = plant_content(url, [CHANNELS[0][0]], True)
    content["setpoints"] = [
        DEMAND,
        DEMAND | {"name": "swapped", "address": {"offset": 120, "order": "CDAB"}},
        DEMAND | {"name": "open", "high": 1, "address": {"table": "coil", "offset": 20}},
        DEMAND | {"name": "shut", "high": 1, "address": {"table": "coil", "offset": 21}},
    ]
    async with Fieldbus(PlantConfig.model_validate(content), PATIENT_S) as bus:
        await bus.write(Command((56.25, 12.34, 1, 0), 7, 9))
        assert bus.facts() == ()
    assert mbpoll(url, "-t 4:float -B -r 110") == [56.25]
    assert mbpoll(url, "-t 4:float -r 120") == [12.34]
    assert mbpoll(url, "-t 4 -r 112 -c 3") == [0, 7, 9]
    assert mbpoll(url, "-t 0 -r 19 -c 3") == [0, 1, 0]


async def test_registers_and_coils_are_written_one_at_a_time(url):
    content = plant_content(url, [CHANNELS[0][0]], True, single_writes=True) | {"version": 2}
    content["handshake"] = content["handshake"] | {"controller_id": {"offset": 113, "type": "uint16"}}
    content["setpoints"] = [
        DEMAND | {"address": {"offset": 112, "type": "int16", "scale": 0.1}},
        DEMAND | {"name": "open", "high": 1, "address": {"table": "coil", "offset": 8}},
        DEMAND | {"name": "shut", "high": 1, "address": {"table": "coil", "offset": 9}},
    ]
    async with Fieldbus(PlantConfig.model_validate(content), PATIENT_S) as bus:
        await bus.write(Command((56.2, 1, 0), 7, 9))
        assert bus.facts() == ()
    assert mbpoll(url, "-t 4 -r 112 -c 3") == [562, 7, 9]
    assert mbpoll(url, "-t 0 -r 8 -c 2") == [1, 0]


async def test_rtu_frames_pass_through_a_serial_server(program, tmp_path):
    port = free_port()
    with (
        serial_cable(tmp_path) as (near, far),
        running(program, far, *CONTENTS),
        running("socat", f"tcp-listen:{port},bind=127.0.0.1,reuseaddr", f"{near},raw,echo=0"),
    ):
        plant = small_plant(f"modbus-rtu+tcp://127.0.0.1:{port}", [CHANNELS[0][0]], True)
        async with Fieldbus(plant, PATIENT_S) as bus:
            assert (await scan_until(bus, all_good)).values[0] == pytest.approx(12.34)
            await bus.write(Command((56.25,), 7, 9))
            assert (await bus.read()).readbacks == (56.25,)


async def test_an_unplugged_serial_adapter_is_opened_again(program, tmp_path):
    url = f"modbus-rtu://{tmp_path / 'ttyA'}"
    async with Fieldbus(small_plant(url, [CHANNELS[0][0]], timeout_s=0.5), PATIENT_S) as bus:
        for _ in range(2):
            assert not all_good(await bus.read())
            with serial_cable(tmp_path) as ends, running(program, ends[1], *CONTENTS):
                assert (await scan_until(bus, all_good)).values[0] == pytest.approx(12.34)
            for end in ends:
                end.unlink()
