"""The paper's room study on the simulated room: two years, hourly, with surveillance tests and a leak."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from smr_edge.tables.table import Table
from smr_sim.pwr.room import room_history
from smr_training.anomaly.review import ReviewOptions, review
from smr_training.anomaly.review_report import agreement_text, sections
from smr_training.report import write_report
from smr_training.shipped.room import INPUTS, TARGET, power_history

HOURS = 2 * 8760
DAMAGED_SHARE = 0.002  # of the readings are lost, and as many are wild


class Planted(NamedTuple):
    """An event that was put into the simulated history. It starts and stops at these hours."""

    kind: str
    start: int
    stop: int


def planted_history(seed: int, hours: int = HOURS) -> tuple[Table, list[Planted]]:
    """Each quarter a test runs steam through the room. Each year its steam is shut off. Once, it leaks."""
    random = np.random.default_rng([seed, 8])
    power, heat, planted = power_history(random, hours), np.zeros(hours), []

    def plant(kind: str, hour: float, severity: np.ndarray) -> None:
        start = int(hour + random.integers(100))
        heat[start : start + len(severity)] = severity
        power[start - 48 : start + len(severity) + 48] = 100  # tests are done at power
        planted.append(Planted(kind, start, start + len(severity)))

    for hour in range(1000, hours - 300, 2190):
        plant("surveillance test", hour, np.full(random.integers(3, 9), random.uniform(0.3, 0.6)))
    for hour in range(2400, hours - 300, 8760):
        plant("steam shut off", hour, np.full(random.integers(12, 30), -random.uniform(0.3, 0.5)))
    plant("leak", 0.48 * hours, np.linspace(0.1, 0.6, 120))
    columns = room_history(seed, power, heat)._asdict()
    for name in (TARGET, *INPUTS):
        columns[name][random.random(hours) < DAMAGED_SHARE] = np.nan
        columns[name][random.random(hours) < DAMAGED_SHARE] = -999.0
    return Table("the simulated room", columns), sorted(planted, key=lambda event: event.start)


def measure(seed: int, report: Path | None, hours: int = HOURS) -> Iterator[str]:
    """Review a history with planted events, and yield lines on which of them each model found."""
    table, planted = planted_history(seed, hours)
    result = review(table, ReviewOptions(TARGET, INPUTS))
    if report:
        write_report(report, "The room study, simulated", sections(result))
    hour_of = np.round(result.times_s / 3600).astype(int) - 1
    explained = np.zeros(len(hour_of), bool)
    both = 0
    for kind, start, stop in planted:
        during = (hour_of >= start) & (hour_of < stop)
        explained |= during
        found = [name for name in ("empirical", "hybrid") if getattr(result, name).flagged[during].any()]
        both += len(found) == 2
        yield f"hour {start}, {kind} of {stop - start} h: found by {' and '.join(found) or 'neither'}"
    others = sum(not explained[event.start : event.stop].any() for event in result.events)
    yield f"{both} of {len(planted)} planted events found by both models; {others} other events"
    yield agreement_text(result)
    factors = ", ".join(
        f"{k:.3f} per unit of {name}" for k, name in zip(result.coefficients, INPUTS, strict=False)
    )
    yield f"Equation 2: time constant {result.low_pass_s / 3600:.0f} h, {factors}"
