from pathlib import Path
from typing import Annotated

import typer

from smr_tools.commands._options import SchedulerOption


def command(
    study: Annotated[str, typer.Argument(help="A study file, or a shipped study such as rbht-8009.")],
    out: Annotated[
        Path | None, typer.Option(help="The HTML report; STUDY.html in this folder if none.")
    ] = None,
    table: Annotated[Path | None, typer.Option(help="Also write the samples, as CSV or Parquet.")] = None,
    samples: Annotated[int | None, typer.Option(help="In place of the study's count.")] = None,
    sobol_samples: Annotated[int | None, typer.Option(help="In place of the study's; 0 for none.")] = None,
    seed: Annotated[int | None, typer.Option(help="In place of the study's seed.")] = None,
    jobs: Annotated[int | None, typer.Option(min=1, help="Worker processes; all cores if none.")] = None,
    scheduler: SchedulerOption = None,
) -> None:
    """Sample uncertain inputs through a model; report Wilks bounds, model error and sensitivities."""
    from smr_edge.core.errors import InputError, OperationError
    from smr_edge.tables.writer import write_table
    from smr_training.parallel import on_cluster
    from smr_training.report import write_report
    from smr_training.uq import presentation
    from smr_training.uq.analysis import run_study
    from smr_training.uq.models import load_model
    from smr_training.uq.study import find_study, load_study

    path = find_study(study)
    out = out or Path(f"{path.stem}.html")
    files = [file.resolve() for file in (path, out, table) if file]
    if len(set(files)) < len(files):
        raise InputError("the study, --out and --table must be different files")
    for folder in filter(Path.is_dir, files):
        raise InputError(f"{folder}: is a folder; name a file")
    stated = load_study(path, samples=samples, sobol_samples=sobol_samples, seed=seed)
    try:
        with on_cluster(scheduler):
            result = run_study(stated, load_model(stated.model, path.parent), jobs)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    if table:
        drawn = dict(zip(stated.inputs, result.inputs.T, strict=True))
        write_table(table, drawn | {result.model.output: result.outputs.value})
    write_report(out, stated.title, presentation.sections(result))
    print(stated.title, *presentation.lines(result), f"Wrote {out}", sep="\n")
    if result.breaks_limit:
        raise OperationError(f"the bound breaks the limit of {stated.limit:g}")
