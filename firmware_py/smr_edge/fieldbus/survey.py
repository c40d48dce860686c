"""The work of `smr check`: read every point of every device, and say what is probably wrong."""

import asyncio
import math
import time
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple, cast

from smr_edge.config.fieldbus import Device
from smr_edge.config.plant import Channel, PlantConfig, Setpoint, Tag
from smr_edge.core.frame import Quality
from smr_edge.diagnosis.validation.sensor_checks import range_allowance
from smr_edge.fieldbus.bus import deadline_s
from smr_edge.fieldbus.link import Link, links_for
from smr_edge.fieldbus.session import LinkError
from smr_edge.fieldbus.write_checks import write_problem
from smr_edge.guard.setpoints import readback_tolerance

_WATCH_S = 2.5  # long enough to see a counter that changes once a second do so twice
_WATCH_STEP_S = 0.02  # between reads of the life counter
_COUNTS_NEEDED = 3  # the first count and two changes, between which one whole period can be timed
_IMPLAUSIBLY_SMALL = 1e-12  # of the span; a float's halves in the wrong order often give such a number


class PointReport(NamedTuple):
    """One point's value and quality. `note` says why the quality is not good."""

    tag: Tag
    value: float
    unit: str
    quality: Quality
    note: str


@dataclass
class DeviceReport:
    """What the survey found on one device."""

    name: str
    url: str
    points: list[PointReport] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)  # these fail the check
    advice: list[str] = field(default_factory=list)


async def survey(plant: PlantConfig, period_s: float) -> list[DeviceReport]:
    """Connect to every device, read it for a moment, and report on it. Nothing is written."""
    return await asyncio.gather(*(_survey_device(plant, link, period_s) for link in links_for(plant)))


async def _survey_device(plant: PlantConfig, link: Link, period_s: float) -> DeviceReport:
    report = DeviceReport(link.name, link.device.url)
    if not link.device.life_counter:
        report.advice.append("no life counter: if its values freeze, they will pass for live ones")
    if link.credentials and (warning := link.credentials.expiry_warning()):
        report.advice.append(warning)
    if link.device.endpoint.protocol == "rtu":
        report.advice += _serial_advice(link.device)
    link.start()
    try:
        await link.tried.wait()
        await _inspect(plant, link, period_s, report)
    finally:
        await link.stop()
    return report


def _serial_advice(device: Device) -> list[str]:
    if device.parity != "none" or device.serial_stop_bits != 1:
        return []
    return [
        "the line has no parity and one stop bit (8N1), as in a version 1 plant file that gives neither; "
        "the Modbus standard is 8E1, or else 8N2"
    ]


async def _inspect(plant: PlantConfig, link: Link, period_s: float, report: DeviceReport) -> None:
    """Fill a device's report from a link that has tried to connect."""
    if (raw := await link.read()) is None or link.session is None:
        report.problems.append(f"no answer: {link.problem}")
        report.points = [
            PointReport(tag, math.nan, _unit(plant, tag), Quality.MISSING, "") for tag in link.tags
        ]
        return
    refusals, write_targets = dict(link.session.refusals), link.session.write_targets
    life_problem, read_s = await _watch_life_counter(link, period_s)
    for slot, tag in enumerate(link.tags):
        value = tag.value(raw[slot])
        quality, note = _judge(plant, tag, value)
        if quality == Quality.GOOD and life_problem:
            quality = Quality.STALE
        report.points.append(PointReport(tag, value, _unit(plant, tag), quality, refusals.get(slot, note)))
    if life_problem:
        report.problems.append(life_problem)
    for slot, target in write_targets.items():
        if problem := write_problem(plant, link.tags[slot], target):
            report.problems.append(f"{link.tags[slot]} cannot be written: {problem}")
    if faulty := sum(point.quality not in (Quality.GOOD, Quality.STALE) for point in report.points):
        report.problems.append(f"{faulty} of {len(report.points)} points are not good")
    if read_s > (link.device.poll_s or deadline_s(period_s)):
        report.problems.append(
            f"a read takes {read_s:.2g} s, too long for a scan; set poll_s: {1.5 * read_s:.1g} or more"
        )
    if link.device.endpoint.protocol != "opcua":
        report.advice += await _hints(plant, link, report.points)


async def _watch_life_counter(link: Link, period_s: float) -> tuple[str | None, float]:
    """What is wrong with the life counter, if anything, and the time of the quickest read."""
    slot, limit_s = link.life_slot, link.life_limit_s(period_s)
    watch_s = max(_WATCH_S, 2 * limit_s)
    give_up_s = time.monotonic() + watch_s
    seen: list[tuple[float, float]] = []  # each new count, and when
    read_s = math.inf
    while len(seen) < _COUNTS_NEEDED and (asked_s := time.monotonic()) < give_up_s:
        if (raw := await link.read()) is None:
            return f"it stopped answering: {link.problem}", 0.0
        read_s = min(read_s, time.monotonic() - asked_s)
        if slot is not None and math.isnan(raw[slot]):
            return "the life counter cannot be read", read_s
        # Without a life counter every read counts as a change, so that three reads are timed.
        count = len(seen) if slot is None else raw[slot]
        if not seen or count != seen[-1][0]:
            seen.append((count, asked_s))
        await asyncio.sleep(_WATCH_STEP_S)
    if len(seen) < _COUNTS_NEEDED:
        return f"the life counter changed {len(seen) - 1} times in {watch_s:g} s", read_s
    if slot is not None and (every_s := seen[2][1] - seen[1][1]) > limit_s + read_s:
        return f"the life counter changes only every {every_s:.1f} s; set life_period_s to that", read_s
    return None, read_s


async def _hints(plant: PlantConfig, link: Link, points: list[PointReport]) -> list[str]:
    from smr_edge.fieldbus.hints import map_hints
    from smr_edge.fieldbus.modbus import ModbusSession

    known = [point for point in points if point.tag.role == "identity" or _point(plant, point.tag)]
    if link.session is None or all(_plausible(plant, point.tag, point.value) for point in known):
        return []
    try:
        session, tags = cast(ModbusSession, link.session), [point.tag for point in known]
        return await map_hints(session, link.device, tags, partial(_plausible, plant))
    except LinkError:
        return []


def _point(plant: PlantConfig, tag: Tag) -> Channel | Setpoint | None:
    if tag.role == "channel":
        return plant.channels[plant.channel_index[tag.name]]
    return plant.setpoints[plant.setpoint_index[tag.name]] if tag.role in ("setpoint", "readback") else None


def _unit(plant: PlantConfig, tag: Tag) -> str:
    return point.unit if (point := _point(plant, tag)) else ""


def _judge(plant: PlantConfig, tag: Tag, value: float) -> tuple[Quality, str]:
    """A value's quality, and the reason if it is not good."""
    if not math.isfinite(value):
        return Quality.BAD, "not a finite number"
    if tag.role == "identity" and value != plant.identity:
        return Quality.BAD, f"expected {plant.identity}: another plant, or a wrong map"
    if point := _point(plant, tag):
        slack = _range_allowance(plant, point, value)
        if not point.low - slack <= value <= point.high + slack:
            return Quality.OUT_OF_RANGE, f"its range is {point.low:g} to {point.high:g}"
    return Quality.GOOD, ""


def _range_allowance(plant: PlantConfig, point: Channel | Setpoint, value: float) -> float:
    """How far outside its range the running controller still accepts this point."""
    if isinstance(point, Channel):
        return range_allowance(point)
    return readback_tolerance(plant, plant.setpoint_index[point.name], value)


def _plausible(plant: PlantConfig, tag: Tag, value: float) -> bool:
    """Whether the value could come from a correct register map."""
    point = _point(plant, tag)
    tiny = point is not None and 0 < abs(value - tag.bias) < _IMPLAUSIBLY_SMALL * (point.high - point.low)
    return not tiny and _judge(plant, tag, value)[0] == Quality.GOOD
