"""Naming the plant's condition, on the box or along a table."""

from collections.abc import Sequence
from itertools import accumulate, compress, islice, pairwise
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from smr_edge.bundles.bundle import Bundle
from smr_edge.config.plant import PlantConfig
from smr_edge.core.errors import InputError
from smr_edge.core.findings import Readings, Recognition
from smr_edge.core.frame import Floats
from smr_edge.core.state import Saved, Stateful
from smr_edge.core.timer import PeriodTimer
from smr_edge.diagnosis.recognition.classifier import ConditionClassifier
from smr_edge.diagnosis.recognition.features import Rows, side_by_side, steps_of
from smr_edge.diagnosis.recognition.streams import Answers, Streams
from smr_edge.tables.table import Table

SLOWEST_SCAN_PERIODS = 1.5
_ROWS_AT_ONCE = 128


def check_period(bundle: Bundle, period_s: float | None, source: str) -> None:
    """Raise an InputError if the samples of `source` are too far apart for the model.

    They would give rates that it never saw. Faster samples are fine, as they are thinned to its period.
    """
    trained_s = bundle.manifest.sample_period_s
    if trained_s and period_s and period_s > SLOWEST_SCAN_PERIODS * trained_s:
        raise InputError(
            f"{bundle.source}: trained at a sample period of {trained_s:g} s, it cannot serve the "
            f"{period_s:g} s of {source}; sample at least every {SLOWEST_SCAN_PERIODS * trained_s:g} s, "
            "or train a model at this period"
        )


def due_rows(times_s: Floats, rows: Rows, period_s: float) -> Rows:
    """The rows of one run that the box would evaluate, if its scans came as these rows do."""
    run_times_s = times_s[rows]
    scan_period_s = float(np.median(np.diff(run_times_s))) if len(rows) > 1 else period_s
    timer = PeriodTimer(period_s, scan_period_s)
    return rows[[bool(timer.elapsed_s(time_s)) for time_s in run_times_s.tolist()]]


class Recogniser(Stateful):
    """Evaluates one scan in each of the model's sample periods, and repeats its answer in between."""

    _timer: Annotated[PeriodTimer, Saved("timer")]
    _streams: Annotated[Streams, Saved("streams")]
    _answer: Annotated[Recognition, Saved("answer")]

    def __init__(self, bundle: Bundle, plant: PlantConfig, period_s: float) -> None:
        self._model = ConditionClassifier.of(bundle)
        check_period(bundle, period_s, "the controller")
        self.classes = self._model.settings.classes
        self._columns = bundle.columns_in(plant)[None]
        self._channels = bundle.input_names
        self._streams = Streams(self._model, 1)
        self._timer = PeriodTimer(self._model.period_s, period_s)
        self._answer = Recognition(self._model.settings.healthy[0], 0.0, True)
        # Load the network and invert the gate now, not in the first cycle.
        Streams(self._model, 1).step(self._model.features.reference[None], np.ones(1))

    def step(self, readings: Readings) -> Recognition:
        """The plant's condition: a new answer if one is due, and otherwise the last."""
        if step_s := self._timer.elapsed_s(readings.time_s):
            values = readings.values[self._columns]
            index, confidence, unknown = self._streams.classify(values, np.array([step_s]))[0][:3]
            condition = self.classes[index]
            rests_on = () if self._model.healthy[index] else self._rests_on(condition, values[0])
            self._answer = Recognition(condition, confidence, unknown, rests_on)
        return self._answer

    def _rests_on(self, fault: str, values: Floats) -> tuple[str, ...]:
        """The channels without any one of which the network would see no fault.

        Once there are none, that is not tested again for as long as the same fault is named.
        """
        earlier = self._answer.rests_on if self._answer.condition == fault else tuple(self._channels)
        decisive = self._streams.decisive_channels(values) if earlier else None
        return earlier if decisive is None else tuple(compress(self._channels, decisive))


def recognise(model: ConditionClassifier, values: Floats, times_s: Floats, runs: Sequence[Rows]) -> Answers:
    """What a `Recogniser` started on each run's first row would answer on every row."""
    due = [due_rows(times_s, rows, model.period_s) for rows in runs]
    steps_s = steps_of(times_s, due, model.period_s)
    count = len(values)
    answers = Answers(np.zeros(count, np.intp), np.zeros(count), np.ones(count, bool), np.zeros((count, 3)))
    streams = Streams(model, len(runs))
    steps = side_by_side(due)
    while batch := list(islice(steps, max(1, _ROWS_AT_ONCE // len(runs)))):
        rows = np.concatenate(batch)
        bounds = accumulate(map(len, batch), initial=0)
        turns = [slice(start, end) for start, end in pairwise(bounds)]
        found = streams.step(values[rows], steps_s[rows], turns)
        for column, part in zip(answers, found, strict=True):
            column[rows] = part
    # A row that was not due repeats the answer of the last one that was.
    latest = np.arange(count)
    for rows, evaluated in zip(runs, due, strict=True):
        latest[rows] = evaluated[np.searchsorted(evaluated, rows, side="right") - 1]
    return Answers._make(column[latest] for column in answers)


def predict_table(
    bundle: Bundle, table: Table, time_column: str | None, group_column: str | None
) -> dict[str, NDArray[Any]]:
    """The columns `condition`, `confidence` and `unknown`, with one row for each row of the table."""
    model = ConditionClassifier.of(bundle)
    values = table.matrix(bundle.input_names)
    check_period(bundle, table.period_s(time_column, group_column), table.source)
    times_s = table.times_s(time_column, group_column, model.period_s)
    answers = recognise(model, values, times_s, list(table.runs(group_column).values()))
    return {
        "condition": np.array(model.settings.classes)[answers.classes],
        "confidence": answers.confidence.round(4),
        "unknown": answers.unknown.astype(int),
    }
