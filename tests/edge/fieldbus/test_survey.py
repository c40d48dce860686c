import asyncio
import time

import numpy as np
import pytest

from smr_edge.config.diagnosis import Sensor
from smr_edge.core.frame import Quality
from smr_edge.diagnosis.validation.sensor_checks import JumpChecks
from smr_edge.fieldbus import survey as survey_module
from smr_edge.fieldbus.survey import survey
from support.devices import IDENTITY, PATIENT_S, ModbusDevice, channel, small_plant

VALUES = [284.13, 301.77, 258.42, 290.05]
CHANNELS = [channel(f"t{index}", "degC", 200, 350, offset=10 + 2 * index) for index in range(4)]


def device_with(shift=0, swapped=False):
    device = ModbusDevice()
    device.put(0, ">200H", *[0] * 200)
    for offset, layout, value in [
        (100, ">I", IDENTITY),
        *((10 + 2 * i, ">f", v) for i, v in enumerate(VALUES)),
    ]:
        device.put(offset + shift, layout, value)
        if swapped:
            device.put(offset + shift, ">2H", *device.get(offset + shift, ">2H")[::-1])
    return device


async def look(device, channels=CHANNELS, period_s=PATIENT_S, **settings):
    async with device.on_tcp() as url:
        (report,) = await survey(small_plant(url, channels, True, **settings), period_s)
    assert device.writes == []
    return report


async def test_a_sound_map_passes_and_a_missing_life_counter_is_named():
    report = await look(device_with())
    assert [p.value for p in report.points if p.tag.role == "channel"] == pytest.approx(VALUES)
    assert report.problems == []
    assert [advice.partition(":")[0] for advice in report.advice] == ["no life counter"]


@pytest.mark.parametrize(
    ("mistake", "hint"),
    [
        ({"swapped": True}, "with order CDAB throughout"),
        ({"shift": -1}, "with offset one lower"),
        ({"shift": 1}, "with offset one higher throughout"),
        ({"shift": -1, "swapped": True}, "with order CDAB and offset one lower"),
    ],
)
async def test_a_mistake_in_the_whole_map_is_pointed_at(mistake, hint):
    report = await look(device_with(**mistake))
    assert report.problems and hint in report.advice[-1]


async def test_off_by_one_with_swapped_words_reads_plausibly_and_only_the_identity_tells():
    report = await look(device_with(shift=-1, swapped=True))
    assert [point.tag.role for point in report.points if point.quality] == ["identity"]


@pytest.mark.parametrize(
    ("address", "hint"),
    [
        ({"offset": 16, "order": "CDAB"}, "channel odd would read 290.05 with order ABCD"),
        ({"offset": 16, "table": "input"}, "290.05 with table holding"),
        ({"offset": 40017}, "for which the offset is 16"),
    ],
)
async def test_a_mistake_in_one_point_is_pointed_at(address, hint):
    report = await look(device_with(), [*CHANNELS[:3], channel("odd", "degC", 200, 350, **address)])
    assert report.problems == ["1 of 9 points are not good"] and hint in report.advice[-1]


async def test_a_frozen_or_slow_life_counter_and_a_slow_device_are_explained(monkeypatch):
    device, life = device_with(), {"life_counter": {"offset": 0, "type": "uint16"}}
    with monkeypatch.context() as patch:
        patch.setattr(survey_module, "_WATCH_S", 0.1)
        report = await look(device, period_s=0.1, **life)
    # A busy machine may add the problem of a slow device to any of these.
    assert "changed 0 times" in str(report.problems) and report.points[0].quality == Quality.STALE

    async def tick_slowly(_):
        device.put(0, ">H", int((time.monotonic() - began_s) / 0.9))

    device.before_reply, began_s = tick_slowly, time.monotonic() - 0.7
    assert "set life_period_s" in str((await look(device, period_s=0.1, **life)).problems)
    device.before_reply = lambda _: asyncio.sleep(0.03)
    assert "set poll_s" in (await look(device, period_s=0.1)).problems[0]


@pytest.mark.parametrize(
    ("value", "noise", "good"),
    [(-0.4, 0, True), (100.4, 0, True), (-0.6, 0, False), (-1.7, 0.2, True), (101.9, 0.2, False)],
)
async def test_the_check_and_the_controller_judge_a_range_alike(value, noise, good):
    device, channels = device_with(), [channel("flow", "%", 0, 100, offset=10) | {"noise": noise}]
    device.put(10, ">f", value)
    assert ((await look(device, channels)).problems == []) == good
    checks = JumpChecks(small_plant("modbus://127.0.0.1", channels).channels, [Sensor()], 0.1, ())
    assert (checks.judge(0.0, np.array([value]))[0][0] == Quality.GOOD) == good
