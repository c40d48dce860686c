import math
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from smr_edge.fieldbus.clocks import FrameClock, LifeWatch, stale_after_s

NAN = math.nan


def times(ticks, tick_s=0.1):
    clock = FrameClock(tick_s, 0.1)
    return [round(clock.advance(tick, 0.1, 0.1), 6) for tick in ticks]


@pytest.mark.parametrize(
    ("ticks", "expected"),
    [
        ([50, 51, 53, 54], [5.0, 5.1, 5.3, 5.4]),
        ([NAN, NAN, NAN], [0.0, 0.1, 0.2]),
        ([50, 51, 36051, 36052, 36054], [5.0, 5.1, 5.2, 5.3, 5.5]),
        ([50, 51, 0, 1, 3], [5.0, 5.1, 5.2, 5.3, 5.5]),
        ([50, NAN, NAN, 54, 55], [5.0, 5.1, 5.2, 5.4, 5.5]),
        ([NAN, NAN, 900, 902], [0.0, 0.1, 0.2, 0.4]),
    ],
    ids=["follows", "no clock", "set forward", "restarted", "outage", "absent at first"],
)
def test_frame_time(ticks, expected):
    assert times(ticks) == expected


def test_a_stalled_clock_is_flagged_and_time_runs_on():
    clock = FrameClock(0.1, 0.1)
    seen = [(round(clock.advance(t, 0.1, 0.1), 6), clock.stalled) for t in (7, 7, 7, 7, 7, 7, 8, 9)]
    assert [time_s for time_s, _ in seen] == [0.7, 0.8, 0.9, 1.0, 1.1, 1.2, 1.3, 1.4]
    assert [stalled for _, stalled in seen] == [False] * 3 + [True] * 3 + [False] * 2


@pytest.mark.parametrize("tick_s", [0.001, 0.1, 1.0])
def test_jitter_does_not_make_frame_time_drift_from_the_plants(tick_s):
    clock, draw, last_s = FrameClock(tick_s, 0.1), random.Random(1), 0.0
    for scan in range(1, 20_000):
        now_s = scan * 0.1 + draw.uniform(-0.02, 0.02)
        time_s = clock.advance(math.floor(now_s / tick_s), now_s - last_s, now_s - last_s)
        last_s = now_s
        assert not clock.stalled
    assert time_s == pytest.approx(now_s, abs=tick_s + 0.1)


@given(st.lists(st.tuples(st.just(NAN) | st.integers(0, 2**32) | st.integers(0, 9), st.floats(0, 3))))
def test_frame_time_always_advances_and_never_leaps(scans):
    clock = FrameClock(0.1, 0.1)
    last_s, passed_s = clock.advance(5, 0.1, 0.1), 0.0
    for ticks, step_s in scans:
        passed_s += step_s
        time_s = clock.advance(ticks, step_s, step_s)
        assert last_s < time_s <= last_s + 2 * passed_s + 0.26
        last_s = time_s


@pytest.mark.parametrize(
    ("counts", "expected"),
    [
        ([1, 2, 2, 2, 2, 3], "-+++-+"),
        ([5, 5, 5], "---"),
        ([65535, 0], "-+"),
        ([1, 2, NAN, 4], "-+-+"),
        ([1, 2, NAN, NAN, NAN, NAN, 4, 4, 5], "-+------+"),
    ],
    ids=["freezes", "frozen from the start", "wraps", "one lost reply", "froze during an outage"],
)
def test_life_counter(counts, expected):
    watch = LifeWatch(stale_after_s(0.1, 0.1))
    assert "".join("+" if watch.alive(count, 0.1) else "-" for count in counts) == expected
