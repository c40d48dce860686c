"""Streams a table through the learned estimates, as the box would."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from smr_edge.bundles.bundle import Bundle
from smr_edge.config.alarm_subjects import estimate_source
from smr_edge.core.frame import Floats
from smr_edge.diagnosis.detection.empirical import check_period
from smr_edge.diagnosis.estimation.monitor import EstimateMonitor
from smr_edge.tables.cells import Column
from smr_edge.tables.table import Table


def judgements(monitor: EstimateMonitor, times_s: Floats, values: Floats) -> Iterator[int]:
    """Feed one run to a monitor, and yield each row at which its results may have changed."""
    for row, time_s in enumerate(times_s.tolist()):
        if monitor.is_due(time_s) and monitor.sample(time_s, values[row]):
            yield row


class _Answer(NamedTuple):
    score: float
    alarm: int
    channel: str
    blame: str
    outside: int
    estimates: Floats


def _answer(monitor: EstimateMonitor) -> _Answer:
    worst = max(monitor.anomalies(), key=lambda anomaly: anomaly.score, default=None)
    channel, blame = (worst.channels[0], worst.blame) if worst else ("", "")
    score = float(monitor.scores.max())
    return _Answer(score, int(worst is not None), channel, blame, int(monitor.outside), monitor.estimates)


def predict_table(bundle: Bundle, table: Table) -> dict[str, Column]:
    """`score`, `alarm`, `channel`, `blame`, `outside` and each `NAME_estimate`, for each row of the table."""
    period_s = bundle.manifest.sample_period_s or 1.0
    values, times_s = table.matrix(bundle.input_names), table.times_s(None, None, period_s)
    runs, row_period_s = list(table.runs().values()), table.period_s() or period_s
    check_period(table.source, row_period_s, max(np.ptp(times_s[rows]) for rows in runs), period_s)
    answers: list[_Answer] = []
    latest = np.zeros(table.rows, np.intp)  # the answer that stands at each row
    for rows in runs:
        monitor = EstimateMonitor(bundle, row_period_s)
        for row in judgements(monitor, times_s[rows], values[rows]):
            latest[rows[row]] = len(answers)
            answers.append(_answer(monitor))
        latest[rows] = np.maximum.accumulate(latest[rows])
    fields = zip(_Answer._fields, zip(*answers, strict=True), strict=True)
    columns = {name: np.array(cells)[latest] for name, cells in fields}
    estimates = columns.pop("estimates")
    return columns | dict(zip(map(estimate_source, bundle.input_names), estimates.T, strict=True))
