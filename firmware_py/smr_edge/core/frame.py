"""What crosses the fieldbus: a frame comes in, a command goes out."""

from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Codes = NDArray[np.uint8]
Flags = NDArray[np.bool_]


def constant(value: float) -> Floats:
    """A number for arithmetic that runs in every scan. numpy would convert a plain float again each time."""
    array = np.array(value, float)
    array.flags.writeable = False
    return array


ZERO, NAN = constant(0.0), constant(np.nan)


class Quality(IntEnum):
    """Why a reading cannot be trusted. Journals store the numbers, so they never change.

    numpy takes microseconds to find out what a member is, so code in the scan compares plain ints with it.
    """

    GOOD = 0
    MISSING = 1  # the device did not answer
    STALE = 2  # it answers, but its life counter has stopped
    BAD = 3  # it refused the point, flagged it, or sent no finite number
    OUT_OF_RANGE = 4
    TOO_FAST = 5
    FROZEN = 6
    SPIKE = 7
    DISAGREES = 8
    VIRTUAL = 9  # an estimate from other channels stands in for a failed sensor


class Handshake(NamedTuple):
    """The plant's side of the hand-over. A field is None when it was not read in this scan."""

    identity: int | None = None
    remote: bool | None = None  # the plant accepts set points from the fieldbus
    controller_id: int | None = None  # who wrote the heartbeat last; 0 for nobody
    heartbeat: int | None = None
    clock_stalled: bool = False  # frame time is running on the box's clock instead


@dataclass(slots=True)
class Frame:
    """One scan. Arrays follow the order of the plant configuration, and hold NaN where not good."""

    time_s: float  # always advances
    values: Floats
    quality: Codes
    readbacks: tuple[float, ...]  # the set points that the plant is following
    handshake: Handshake


class Command(NamedTuple):
    """One write. A controller id of 0 hands the plant over, which disarms its watchdog."""

    setpoints: tuple[float, ...] | None  # None writes the heartbeat alone; a NaN is not written
    controller_id: int
    heartbeat: int  # 0 to 65535, wrapping
