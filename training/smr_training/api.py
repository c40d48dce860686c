"""The Python API for notebooks and scripts: read a table, train a model, load one, predict, run a study.

The commands call these same functions. Bad input raises `InputError`. Each function imports what it needs
when it is called, so that `smr predict` runs on a box, which has neither pandas nor the trainers' libraries.
"""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, TypeVar

from pydantic import ValidationError

from smr_edge.bundles.bundle import Bundle, check_replaceable, load_bundle, save_bundle
from smr_edge.config.schema import Schema, first_problem
from smr_edge.core.errors import InputError, OperationError
from smr_edge.tables.options import DEFAULT_OPTIONS, ReadOptions
from smr_edge.tables.reader import PathName, Paths, read_table
from smr_edge.tables.table import Table
from smr_training.columns import listed
from smr_training.prediction import Prediction, predict_and_score

if TYPE_CHECKING:
    from pandas import DataFrame

    from smr_training.uq.analysis import StudyResult

__all__ = [
    "InputError",
    "OperationError",
    "ReadOptions",
    "TrainedModel",
    "apply",
    "load",
    "predict",
    "read",
    "run_study",
    "score",
    "train_anomaly",
    "train_classifier",
    "train_estimates",
    "train_forecast",
    "train_fuel",
    "train_surrogate",
]

Data: TypeAlias = "DataFrame | Paths | Table"
Names: TypeAlias = str | Sequence[str]  # a list, or "A,B" as on the command line

Checked = TypeVar("Checked", bound=Schema)

REPORT = "report.html"


@dataclass(frozen=True, repr=False)
class TrainedModel:
    """A model's bundle, and the lines that its training command prints."""

    bundle: Bundle
    summary: Sequence[str] = ()

    @property
    def kind(self) -> str:
        return self.bundle.manifest.kind

    @property
    def inputs(self) -> list[str]:
        return self.bundle.input_names

    @property
    def scores(self) -> dict[str, Any]:
        """What training measured on rows that it held out."""
        return dict(self.bundle.manifest.scores)

    def __repr__(self) -> str:
        return "\n".join([f"<{self.kind} model of {', '.join(self.inputs)}>", *self.summary])


def as_table(data: Data, reading: ReadOptions = DEFAULT_OPTIONS, named: Sequence[str] = ()) -> Table:
    """Any form of data as a table. Columns that the user has `named` are never taken as tags or quality."""
    if isinstance(data, Table):
        return data
    reading = replace(reading, data_columns=(*reading.data_columns, *named))
    if isinstance(data, str | os.PathLike | list | tuple):
        return read_table(data, reading)
    from smr_training.frames import table_from_frame

    return table_from_frame(data, reading)


def read(paths: Paths, **options: Any) -> "DataFrame":
    """A file, a folder or a list of them as a DataFrame with a column for each channel.

    The options are the fields of `ReadOptions`. `attrs["notes"]` says how the files were read.
    """
    from smr_training.frames import frame_from_table

    return frame_from_table(read_table(paths, ReadOptions(**options)))


def load(folder: PathName) -> TrainedModel:
    """The model in a bundle's folder."""
    return TrainedModel(load_bundle(Path(folder).expanduser()))


def output_folder(out: PathName | None) -> Path | None:
    """Where a trainer will save, checked before the training starts."""
    if out is None:
        return None
    folder = Path(out).expanduser()
    check_replaceable(folder)
    return folder


def train_classifier(
    data: Data,
    out: PathName | None = None,
    *,
    label: str = "label",
    intervals: "Data | None" = None,
    inputs: Names = (),
    ignore: Names = (),
    healthy: Names = (),
    recipe: Literal["default", "paper"] = "default",
    compare: bool = True,
    noise_pct: float = 0.5,
    period_s: float | None = None,
    debounce_s: float | None = None,
    epochs: int = 60,
    seed: int = 0,
    reading: ReadOptions = DEFAULT_OPTIONS,
    say: Callable[[str], object] | None = None,
) -> TrainedModel:
    """Learn to name conditions from labelled runs. The options are those of `smr train classifier`.

    `say`, such as `print`, gets each part of the summary as soon as it is known.
    """
    from smr_training.classifier.history import labelled_by, suspect_notes
    from smr_training.classifier.recipe import Recipe
    from smr_training.classifier.runs import HEALTH_COLUMN, ColumnRoles, from_table, input_names
    from smr_training.classifier.study import METHODS, data_lines, run_study

    if recipe not in METHODS:
        raise InputError(f"recipe: {recipe!r} is none of {', '.join(METHODS)}")
    folder = output_folder(out)
    table = as_table(data, reading, [label, *listed(inputs)])
    columns = ColumnRoles(label, inputs=listed(inputs), ignore=listed(ignore))
    labelled, suspect_shares = table, dict[str, float]()
    if intervals is not None:
        labelled, suspect_shares = labelled_by(table, as_intervals(intervals, reading), columns, period_s)
    runs = from_table(labelled, columns, listed(healthy), period_s)
    used = [label, None if healthy else HEALTH_COLUMN, *input_names(labelled, columns)]
    notes = [*table.notes(used), *suspect_notes(suspect_shares)]
    opening = [*notes, *data_lines(runs, healthy_was_given=bool(healthy))]
    if say is not None:
        say("\n".join(opening))

    others = [method for method in METHODS if compare and method != recipe]
    settings = Recipe(seed, epochs, noise_share=noise_pct / 100, debounce_s=debounce_s)
    study = run_study(runs, settings, [recipe, *others])
    results = study.summary_lines()
    if folder is not None:
        save_bundle(study.bundle, folder)
        study.write_report(folder / REPORT, notes)
        results.append(f"Saved {folder}. The report is {folder / REPORT}")
    if say is not None:
        say("\n".join(results))
    return TrainedModel(study.bundle, [*opening, *results])


def as_intervals(intervals: Data, reading: ReadOptions) -> Table:
    """A logbook's intervals. They give times as the history does, but have none of its columns."""
    return as_table(
        intervals, ReadOptions(zone=reading.zone, time_unit=reading.time_unit, date_order=reading.date_order)
    )


def train_anomaly(
    data: Data,
    out: PathName | None = None,
    *,
    calibrate: "Data | None" = None,
    inputs: Names = (),
    target: Names = (),
    operating_point: Names = (),
    reading: ReadOptions = DEFAULT_OPTIONS,
    **options: Any,
) -> TrainedModel:
    """Learn what is normal from healthy rows. The options are those of `smr train anomaly`."""
    from smr_training.anomaly import report, training

    folder = output_folder(out)
    settings = _checked(
        training.AnomalyOptions,
        inputs=listed(inputs),
        targets=listed(target),
        operating_point=listed(operating_point),
        **options,
    )
    named = [*settings.inputs, *settings.targets, *settings.operating_point]
    table = as_table(data, reading, named)
    calibration = None if calibrate is None else as_table(calibrate, reading, named)
    bundle = training.train_anomaly(table, settings, calibration)
    summary = table.notes(bundle.input_names)
    if calibration is not None:
        summary += [f"{calibration.source}: {note}" for note in calibration.notes(bundle.input_names)]
    results = report.summary_lines(bundle)
    if folder is not None:
        save_bundle(bundle, folder)
        report.write_anomaly_report(folder / REPORT, bundle, summary)
        results.append(f"Saved {folder}. The report is {folder / REPORT}")
    return TrainedModel(bundle, [*summary, *results])


def train_estimates(
    data: Data,
    out: PathName | None = None,
    *,
    faults: "Data | None" = None,
    inputs: Names = (),
    ignore: Names = (),
    reading: ReadOptions = DEFAULT_OPTIONS,
    **options: Any,
) -> TrainedModel:
    """Learn each channel from the others. The options are those of `smr train estimates`."""
    from smr_training.estimates import report, tables, training

    folder = output_folder(out)
    settings = _checked(training.Options, **options)
    table = as_table(data, reading, listed(inputs))
    names = tables.channel_names(table, listed(inputs), listed(ignore))
    healthy_part, faulty_part = tables.split_by_health(table)
    healthy = tables.healthy_rows(healthy_part, names, settings.period_s)
    fault_tables = [faulty_part, None if faults is None else as_table(faults, reading, names)]
    period_s = healthy.period_s or 1.0
    runs = [run for each in fault_tables if each for run in tables.fault_runs(each, names, period_s)]
    bundle = training.train_estimates(healthy, settings, runs)
    notes = [*table.notes(names), *tables.label_notes(table)]
    results = report.summary_lines(bundle)
    if folder is not None:
        save_bundle(bundle, folder)
        report.write_estimates_report(folder / REPORT, bundle, notes)
        results.append(f"Saved {folder}. The report is {folder / REPORT}")
    return TrainedModel(bundle, [*notes, *results])


def _checked(schema: type[Checked], **options: Any) -> Checked:
    try:
        return schema(**options)
    except ValidationError as error:
        raise InputError(first_problem(error)) from None


def train_surrogate(
    data: Data,
    target: Names,
    out: PathName | None = None,
    *,
    inputs: Names = (),
    categorical: Names = (),
    baseline: Names = (),
    group: str | None = None,
    reading: ReadOptions = DEFAULT_OPTIONS,
    **options: Any,
) -> TrainedModel:
    """Learn one or several targets, with 95 % intervals. The options are those of `smr train surrogate`."""
    from smr_training.surrogate import report, workflow

    folder = output_folder(out)
    settings = _checked(
        workflow.SurrogateOptions,
        targets=listed(target),
        inputs=listed(inputs),
        categorical=listed(categorical),
        baselines=listed(baseline),
        group=group or reading.group,
        **options,
    )
    named = [*settings.targets, *settings.inputs, *settings.categorical, *settings.baselines]
    bundle = workflow.train(as_table(data, replace(reading, group=settings.group), named), settings)
    summary = report.summary_lines(bundle)
    if folder is not None:
        save_bundle(bundle, folder)
        report.write_surrogate_report(folder / REPORT, bundle)
        summary.append(f"Saved {folder}. The report is {folder / REPORT}")
    return TrainedModel(bundle, summary)


def train_fuel(
    data: Data,
    out: PathName | None = None,
    *,
    inputs: Names | None = None,
    low_fidelity: "Data | None" = None,
    reading: ReadOptions = DEFAULT_OPTIONS,
    **options: Any,
) -> TrainedModel:
    """Learn a fuel's conductivity from measurements. The options are those of `smr train fuel`."""
    from smr_training.fuel import workflow

    folder = output_folder(out)
    settings = _checked(workflow.FuelOptions, inputs=None if inputs is None else listed(inputs), **options)
    named = [*workflow.OWN_COLUMNS, *listed(inputs)]
    measured = as_table(data, reading, named)
    rough = None if low_fidelity is None else as_table(low_fidelity, reading, named)
    bundle = workflow.train(measured, rough, settings)
    used = [*workflow.OWN_COLUMNS, *bundle.input_names]
    summary = measured.notes(used)
    if rough is not None:
        summary += [f"{rough.source}: {note}" for note in rough.notes(used)]
    summary += workflow.summary_lines(bundle)
    if folder is not None:
        save_bundle(bundle, folder)
        summary.append(f"Saved {folder}")
    return TrainedModel(bundle, summary)


def train_forecast(
    data: Data,
    setpoints: Names,
    out: PathName | None = None,
    *,
    horizons_s: str | Sequence[float] = (),
    channels: Names = (),
    reading: ReadOptions = DEFAULT_OPTIONS,
    **options: Any,
) -> TrainedModel:
    """Learn how the channels answer the set points. The options are those of `smr train forecast`."""
    from smr_training.forecast import preparation, report, training

    folder = output_folder(out)
    settings = _checked(
        preparation.ForecastOptions,
        setpoints=listed(setpoints),
        channels=listed(channels),
        horizons_s=listed(horizons_s) if isinstance(horizons_s, str) else horizons_s,
        **options,
    )
    table = as_table(data, reading, [*settings.setpoints, *settings.channels])
    trained = training.train_forecast(table, settings)
    summary = [*trained.notes, *report.summary_lines(trained)]
    if folder is not None:
        save_bundle(trained.bundle, folder)
        report.write_forecast_report(folder / REPORT, trained, trained.notes)
        summary.append(f"Saved {folder}. The report is {folder / REPORT}")
    return TrainedModel(trained.bundle, summary)


def run_study(
    study: PathName | Mapping[str, Any], out: PathName | None = None, **options: Any
) -> "StudyResult":
    """Run a study file, a shipped study, or a dict of the same keys. The options are those of `smr uq`."""
    from smr_training.uq import workflow

    return workflow.run(study, out, **options)


def apply(
    model: TrainedModel | PathName,
    data: Data,
    *,
    label: str | None = None,
    healthy: Names = (),
    reading: ReadOptions = DEFAULT_OPTIONS,
) -> Prediction:
    """Stream the rows through a model once, for its answers, its scores and a summary. Needs no pandas."""
    bundle = (model if isinstance(model, TrainedModel) else load(model)).bundle
    table = as_table(data, reading, [*bundle.input_names, *filter(None, [label])])
    return predict_and_score(bundle, table, label, listed(healthy))


def predict(model: TrainedModel | PathName, data: Data, **options: Any) -> "DataFrame":
    """The model's answer for each row, after the row's time, run and label. The options are `apply`'s.

    `attrs["scores"]` holds the scores, if the data has labels, and `attrs["notes"]` what the command prints.
    """
    from smr_training.frames import frame_from_prediction

    return frame_from_prediction(apply(model, data, **options), data)


def score(model: TrainedModel | PathName, data: Data, **options: Any) -> dict[str, Any]:
    """How well the model's answers agree with the data's labels or targets. The options are `apply`'s."""
    prediction = apply(model, data, **options)
    if not prediction.scores:
        raise InputError(f"{prediction.table.source}: has no labels or targets to score against")
    return prediction.scores
