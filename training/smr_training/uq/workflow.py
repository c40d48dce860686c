"""From a study file, or its keys, to a result with its report and table."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from smr_edge.bundles.bundle import load_bundle
from smr_edge.config.loading import shipped
from smr_edge.core.errors import InputError
from smr_edge.margins.surrogate_targets import split_targets
from smr_edge.tables.reader import PathName
from smr_edge.tables.writer import write_table
from smr_sim.reflood.case import load_case
from smr_training.parallel import on_cluster
from smr_training.report import write_report
from smr_training.uq.analysis import StudyResult, run_study
from smr_training.uq.bounds import order_for
from smr_training.uq.command_model import CommandModel
from smr_training.uq.models import Physics, StudyModel, SurrogateModel
from smr_training.uq.report import sections
from smr_training.uq.run_log import RunLog
from smr_training.uq.study import Study, find_study, load_study
from smr_training.uq.user_models import PythonModel, UserModel


def load_model(study: Study, folder: Path) -> StudyModel:
    """The model that the study names. Its paths are relative to `folder`."""
    choice = study.model
    if choice.case is not None:
        return Physics(load_case(choice.case, folder), choice.elevation_m, choice.case)
    if choice.python is not None:
        return PythonModel(choice.python, choice.output, [*study.inputs, *study.fixed], folder)
    if choice.surrogate is None:
        return CommandModel(choice, {**dict.fromkeys(study.inputs, 1.0), **study.fixed}, folder)
    own, ours = folder / choice.surrogate, shipped("models", choice.surrogate)
    targets = split_targets(load_bundle(ours if ours.is_dir() and not own.exists() else own, "surrogate"))
    target = choice.output or (next(iter(targets)) if len(targets) == 1 else None)
    if target not in targets:
        raise InputError(f"model.output: name one of the surrogate's targets: {', '.join(targets)}")
    return SurrogateModel(targets[target], choice.sweep, choice.surrogate)


def _check_files(*paths: Path | None) -> None:
    files = [path.resolve() for path in paths if path]
    if len(set(files)) < len(files):
        raise InputError("the study, --out and --table must be different files")
    for file in files:
        if file.is_dir():
            raise InputError(f"{file}: is a folder; name a file")


def run(
    study: PathName | Mapping[str, Any],
    out: PathName | None = None,
    *,
    table: PathName | None = None,
    samples: int | None = None,
    sobol_samples: int | None = None,
    seed: int | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    resume: bool | None = None,
) -> StudyResult:
    """Run a study: a file, a shipped study's name, or a mapping whose `model` may be a function.

    `out` is the HTML report and `table` the samples; each is written only if it is named. The runs of a
    user's own model are logged beside `out`. The other arguments are the options of `smr uq`.
    """
    source = study if isinstance(study, Mapping) else find_study(str(study))
    path = source if isinstance(source, Path) else None
    out, table = (None if name is None else Path(name).expanduser() for name in (out, table))
    _check_files(path, out, table)
    stated = load_study(source, samples=samples, sobol_samples=sobol_samples, seed=seed)
    if callable(stated.model.python):
        # Such a function may hold objects that cannot go to a worker, and no file shows if it has changed.
        jobs, resume = jobs or 1, resume or False
    try:
        order_for(stated.samples, stated.wilks)  # before an earlier log is touched
        model = load_model(stated, path.parent if path else Path())
        log = None
        if isinstance(model, UserModel) and out is not None:
            log = model.log = RunLog(out.with_suffix(".runs.jsonl"), model.digest, resume)
        elif resume:
            raise InputError("--resume is for a python or command model, whose runs are logged beside --out")
        try:
            with on_cluster(scheduler):
                result = run_study(stated, model, jobs)
        except InputError:
            if log:
                log.finish()  # nothing was interrupted: the next attempt must not inherit these failures
            raise
    except InputError as error:
        raise InputError(f"{path or 'the study'}: {error}") from None
    if table:
        write_table(table, result.columns())
    if out:
        write_report(out, stated.title, sections(result))
    if log:
        log.finish()
    return result
