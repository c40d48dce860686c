"""The steps that train models. Each calls its trainer, saves a bundle, and gives the lines to print."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np

from smr_edge.bundles.bundle import Input, save_bundle
from smr_edge.config.graph import NORMAL
from smr_edge.core.errors import InputError
from smr_edge.tables.table import Table
from smr_tools.commission.history import conditions_of
from smr_tools.commission.job import Job, table_of
from smr_tools.commission.record import ClassScore, LeftOut
from smr_training import api
from smr_training.anomaly.balances import fit_balances, healthy_rows
from smr_training.classifier.evaluation import Trial
from smr_training.classifier.recipe import Recipe, cautious_recipe
from smr_training.classifier.report import percent
from smr_training.classifier.runs import (
    HEALTH_COLUMN,
    LEAST_CLASS_ROWS,
    UNLABELLED,
    ColumnRoles,
    LabelledRuns,
    from_table,
)
from smr_training.classifier.study import run_study

_FIRST_SIGN_ROWS = 6  # for an accident that declares no `first_signs_s`
_MISTAKEN_SHARE = 0.02  # of a fault's held-out rows
_BALANCE_MARGIN = 1.5
_HORIZONS_S = (60.0, 600.0)  # the model's `time_scale` stretches them
_LEAST_HORIZON_ROWS = 3


@contextmanager
def _left_out_if_refused() -> Iterator[None]:
    """The files were checked at the start, so a trainer's refusal means that the data is not enough."""
    try:
        yield
    except InputError as refusal:
        raise LeftOut(str(refusal)) from None


def _healthy_part(table: Table) -> Table:
    return table.of_rows(np.flatnonzero(table.text(HEALTH_COLUMN) == "healthy"))


def _class_labels(table: Table, job: Job) -> np.ndarray:
    """Labels that the controller accepts: the graph's conditions, `normal` and faults. None is too rare."""
    labels, is_healthy = table.text("label"), table.text(HEALTH_COLUMN) == "healthy"
    if job.config.graph:
        conditions = conditions_of(job.config)
        is_stray = is_healthy & (labels != "") & ~np.isin(labels, list(conditions))
        labels = np.where(is_stray, NORMAL if NORMAL in conditions else "", labels)
    if job.definition:  # a fault that only the history names could not be tested
        labels = np.where(is_healthy | np.isin(labels, job.definition.model.accidents), labels, "")
    names, counts = np.unique(labels, return_counts=True)
    return np.where(np.isin(labels, names[counts < LEAST_CLASS_ROWS]), "", labels)


def _first_sign_rows(job: Job) -> dict[str, int]:
    """For each of the model's accidents, how many of its first rows are not learned.

    They look like one faulty instrument, or the start of a ramp. Learning them would name the accident
    sooner, and would name accidents that are not there.
    """
    faults, period_s = job.definition.model.faults if job.definition else {}, job.sizes.period_s
    return {
        kind: _FIRST_SIGN_ROWS if fault.first_signs_s is None else round(fault.first_signs_s / period_s)
        for kind, fault in faults.items()
        if fault.accident
    }


def _drop_first_signs(data: LabelledRuns, first_rows: dict[str, int]) -> None:
    for label, name in enumerate(data.classes):
        for rows in data.runs if first_rows.get(name) else ():
            faulty = rows[data.labels[rows] == label]
            data.labels[faulty[: min(first_rows[name], len(faulty) // 4)]] = UNLABELLED


def train_classifier(job: Job) -> list[str]:
    """Learn the graph's conditions and the accidents, and test on runs that were left out."""
    table, sizes = job.training_table("healthy", "labelled"), job.sizes
    labels, first_rows = _class_labels(table, job), _first_sign_rows(job)
    if len(set(np.unique(labels).tolist()) - {""}) < 2:
        raise LeftOut("the data has fewer than two labels; give a history's labels with --intervals")
    recipe = cautious_recipe(sizes.period_s) if job.definition else Recipe()
    recipe = replace(recipe, seed=job.seed, epochs=sizes.epochs, rows_per_epoch=sizes.rows_per_epoch)
    with _left_out_if_refused():
        data = from_table(table.with_columns({"label": labels}), ColumnRoles(inputs=job.channels))
        data = replace(data, inputs=tuple(Input(name=name, unit=table.units[name]) for name in job.channels))
        _drop_first_signs(data, first_rows)
        study = run_study(data, recipe, ["default"])
    save_bundle(study.bundle, job.bundle_folder("classifier"))
    study.write_report(job.bundle_folder("classifier") / api.REPORT)

    trial = study.evaluations["default"].clean
    is_false = trial.called_fault & trial.data.is_healthy
    job.record.false_fault_runs = sum(bool(is_false[rows].any()) for rows in trial.data.runs)
    job.record.class_scores = {
        name: _class_score(trial, label, first_rows.get(name, 0) * sizes.period_s)
        for label, name in enumerate(data.classes)
        if name not in data.healthy
    }
    return [
        f"{len(data.classes)} classes from {len(data.runs):,} runs; {percent(trial.accuracy)} of the "
        f"held-out rows are named rightly. A fault was named falsely in {job.record.false_fault_runs} of "
        f"{len(trial.data.runs)} held-out runs."
    ]


def _class_score(trial: Trial, label: int, unlabelled_s: float) -> ClassScore:
    """`unlabelled_s` is how long a fault showed before its label began."""
    classes, counts, delays_s = trial.data.classes, trial.confusion()[label], trial.delays_s(label)
    named_s = delays_s[np.isfinite(delays_s)]
    mistaken = [
        name for name, count in zip(classes, counts, strict=True) if count > _MISTAKEN_SHARE * counts.sum()
    ]
    return ClassScore(
        onsets=len(delays_s),
        named=len(named_s),
        median_delay_s=unlabelled_s + float(np.median(named_s)) if len(named_s) else None,
        mistaken_for=[name for name in mistaken if name not in (classes[label], *trial.data.healthy)],
    )


def train_estimates(job: Job) -> list[str]:
    """Learn each channel from the others, and from the fault runs how long a sensor's blame must wait."""
    faults = job.simulated("faults")
    with _left_out_if_refused():
        model = api.train_estimates(
            job.training_table("healthy", "start_ups"),
            job.bundle_folder("estimates"),
            faults=table_of(faults, job.config) if faults else None,
            inputs=job.channels,
            period_s=job.sizes.period_s,
            seed=job.seed,
        )
    scores = model.scores
    vouched = len(scores["channels"]) - len(scores["unvouched"])
    return [
        f"Other channels vouch for {vouched} of {len(scores['channels'])}, from "
        f"{scores['healthy_hours']:,.1f} healthy hours and {scores['fault_runs']} fault runs."
    ]


def train_detectors(job: Job) -> list[str]:
    """Fit the user's balances. Where the estimates could not be learned, train the general detector."""
    diagnosis, record, lines = job.config.diagnosis, job.record, []
    if record.has_done("estimates"):
        lines.append(
            "The learned estimates are the detectors: one for each channel, and one for all together."
        )
    else:
        with _left_out_if_refused():
            api.train_anomaly(
                _healthy_part(job.training_table("healthy")),
                job.bundle_folder("anomaly"),
                inputs=job.channels,
                false_alarm_rate=0,
                seed=job.seed,
            )
        lines.append("A general anomaly model stands in for the learned estimates.")
    if diagnosis.balances:
        try:
            rows = healthy_rows(_healthy_part(job.training_table("healthy")), diagnosis, None, None)
            fit = fit_balances(rows, diagnosis, _BALANCE_MARGIN)
        except InputError as refusal:
            return [*lines, f"The balances stay as they were given: {refusal}"]
        record.balance_coefficients, record.balance_limits = fit.coefficients, fit.limits
        lines.append(f"{len(fit.limits)} of the {len(diagnosis.balances)} given balances were fitted.")
    return lines


def train_forecast(job: Job) -> list[str]:
    """Learn how the channels answer the set points."""
    table, period_s = job.training_table("healthy", "following"), job.sizes.period_s
    setpoints = list(job.config.plant.setpoint_index)
    if job.definition and not all(map(table.find, setpoints)):  # the history lacks them
        table = table_of(job.simulated("healthy", "following"), job.config)
    if not setpoints or not all(map(table.find, setpoints)):
        raise LeftOut("it needs set points in the plant file, and a column for each in the history")
    scale = job.definition.model.time_scale if job.definition else 1.0
    first_rows = max(round(_HORIZONS_S[0] * scale / period_s), _LEAST_HORIZON_ROWS)
    horizons_s = [first_rows * period_s * each / _HORIZONS_S[0] for each in _HORIZONS_S]
    with _left_out_if_refused():
        model = api.train_forecast(
            _healthy_part(table),
            setpoints,
            job.bundle_folder("forecast"),
            horizons_s=horizons_s,
            channels=job.channels,
            seed=job.seed,
        )
    return [
        _forecast_line(horizon, figures) for horizon, figures in model.scores["horizons"].items() if figures
    ]


def _forecast_line(horizon: str, by_channel: dict[str, Any]) -> str:
    moving = [figures for figures in by_channel.values() if figures["rms_change"]] or list(
        by_channel.values()
    )
    share = np.median([figures["rms_error"] / (figures["rms_change"] or 1.0) for figures in moving])
    cover = np.median([figures["cover"] for figures in moving])
    return (
        f"At {horizon} s the median channel's error is {share:.2f} of its change, and its band holds "
        f"{100 * cover:.0f} % of the held-out readings."
    )


def check_on_history(job: Job) -> list[str]:
    """Count each model's alarms on the last healthy rows of the history, from which none has learned."""
    if job.history is None:
        raise LeftOut("no --history was given, so nothing was tried on the real plant's readings")
    table = table_of([job.history.parts(job.sizes.period_s)[1]], job.config)
    for name in ("classifier", "estimates", "anomaly"):
        if job.bundle_folder(name).exists():
            unlabelled = replace(
                table, columns={key: table.columns[key] for key in ("run", "time_s", *job.channels)}
            )
            with _left_out_if_refused():
                answers = api.apply(job.bundle_folder(name), unlabelled).answers
            if name == "classifier":
                in_alarm = np.isin(answers["condition"], list(job.record.class_scores))
            else:
                in_alarm = answers["alarm"] == 1
            job.record.history_alarms[name] = int((np.diff(in_alarm.astype(int), prepend=0) > 0).sum())
    if not job.record.history_alarms:
        raise LeftOut("no model was trained")
    counts = ", ".join(f"{name} {count}" for name, count in job.record.history_alarms.items())
    return [f"Alarms in {table.rows * job.sizes.period_s / 3600:,.2f} held-out healthy hours: {counts}."]
