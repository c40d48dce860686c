"""`smr uq`."""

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
    resume: Annotated[
        bool | None,
        typer.Option(help="Use the logged runs of your own model.  [default: if the study was interrupted]"),
    ] = None,
) -> None:
    """Sample uncertain inputs through a model; report Wilks bounds, model error and sensitivities."""
    from smr_edge.core.errors import OperationError
    from smr_training import api
    from smr_training.uq import presentation

    out = out or Path(f"{Path(study).stem}.html")
    result = api.run_study(
        study,
        out,
        table=table,
        samples=samples,
        sobol_samples=sobol_samples,
        seed=seed,
        jobs=jobs,
        scheduler=scheduler,
        resume=resume,
    )
    print(result.study.title, *presentation.lines(result), f"Wrote {out}", sep="\n")
    if not result.has_bound:
        raise OperationError(presentation.why_no_bound(result))
    if result.breaks_limit:
        raise OperationError(f"the bound breaks the limit of {result.study.limit:g}")
