"""Streaming a table through a model with the box's own code, and scoring the answers. Needs only numpy."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from smr_edge.bundles.bundle import Bundle
from smr_edge.core.errors import InputError
from smr_edge.tables.cells import Column
from smr_edge.tables.table import Table

# Where a table has no column named by the user, the first of these holds its labels.
_USUAL_LABELS = ("label", "class", "fault", "anomaly")


@dataclass(frozen=True)
class Prediction:
    """A model's answers for the rows of a table."""

    table: Table
    kept: dict[str, str]  # the time, run and label: each one's heading in the output, and in the table
    answers: dict[str, Column]
    scores: dict[str, Any]  # empty if the table has nothing to score against
    summary: list[str]  # how the table was read, and the scores in words

    def columns(self) -> dict[str, Column]:
        """What `smr predict` writes: the kept columns as they were read, then the answers."""
        return {heading: self.table.as_read(name) for heading, name in self.kept.items()} | self.answers


class _Outcome(NamedTuple):
    answers: dict[str, Column]
    truths: list[str]  # the columns that the answers were scored against
    scores: dict[str, Any]
    score_lines: list[str]


def predict_and_score(bundle: Bundle, table: Table, label: str | None, healthy: Sequence[str]) -> Prediction:
    """`label` names the column of true classes, and `healthy` those that an anomaly model should pass."""
    kind = bundle.manifest.kind
    if healthy and kind not in ("anomaly", "estimates"):
        raise InputError(f"--healthy is for an anomaly model, and {bundle.source} is a {kind}")
    if label is None:
        usual = (name for name in map(table.find, _USUAL_LABELS) if name not in bundle.input_names)
        label = next(filter(None, usual), None)
    else:
        (label,) = table.require(label)
    outcome = _BY_KIND[kind](bundle, table, label, healthy)

    time = table.time_column()
    names = [time, table.date_column() if time else None, table.group_column(), label, *outcome.truths]
    kept = {f"given_{name}" if name in outcome.answers else name: name for name in filter(None, names)}
    notes = table.notes([*bundle.input_names, *kept.values()])
    return Prediction(table, kept, outcome.answers, outcome.scores, [*notes, *outcome.score_lines])


def _classify(bundle: Bundle, table: Table, label: str | None, healthy: Sequence[str]) -> _Outcome:
    from smr_edge.diagnosis.recognition.recogniser import predict_table
    from smr_training.classifier.scoring import score_lines, score_predictions

    answers = predict_table(bundle, table, None, None)
    scores = score_predictions(bundle, answers, table.text(label)) if label else {}
    return _Outcome(answers, [], scores, score_lines(scores) if scores else [])


def _detect(bundle: Bundle, table: Table, label: str | None, healthy: Sequence[str]) -> _Outcome:
    from smr_edge.diagnosis.detection import empirical
    from smr_edge.diagnosis.estimation import prediction
    from smr_training.anomaly.scoring import score_lines, score_predictions

    predict_table = (
        prediction.predict_table if bundle.manifest.kind == "estimates" else empirical.predict_table
    )
    answers = predict_table(bundle, table)
    scores = score_predictions(answers, table.text(label), table.runs(), healthy) if label else {}
    lines = score_lines(scores) if scores else []
    if not scores and answers["outside"].any():
        lines = [f"{answers['outside'].mean():.2%} of the rows are outside the known operating points."]
    return _Outcome(answers, [], scores, lines)


def _regress(bundle: Bundle, table: Table, label: str | None, healthy: Sequence[str]) -> _Outcome:
    from smr_edge.margins.surrogate_tables import predict_table, score_lines, score_predictions

    answers = predict_table(bundle, table)
    scores = score_predictions(bundle, answers, table)
    return _Outcome(answers, table.require(*scores), scores, score_lines(scores))


def _forecast(bundle: Bundle, table: Table, label: str | None, healthy: Sequence[str]) -> _Outcome:
    from smr_edge.forecast.model import ForecastModel
    from smr_edge.forecast.tables import forecast_table, score_lines

    model = ForecastModel.of(bundle)
    forecast = forecast_table(model, table)
    scores = forecast.scores(model)
    return _Outcome(forecast.columns(model), [], scores, score_lines(model, scores, forecast.outside))


_BY_KIND: dict[str, Callable[[Bundle, Table, str | None, Sequence[str]], _Outcome]] = {
    "classifier": _classify,
    "anomaly": _detect,
    "estimates": _detect,
    "surrogate": _regress,
    "forecast": _forecast,
}
