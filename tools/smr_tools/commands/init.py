"""`smr init`: write a new configuration folder."""

from pathlib import Path
from typing import Annotated

import typer


def command(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="It is made if need be.")],
    blank: Annotated[
        bool, typer.Option("--blank", help="Write a bare start for your own plant instead.")
    ] = False,
    fmu: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Draft your own plant from this FMU instead.")
    ] = None,
) -> None:
    """Write an editable copy of the reference configuration, with its models. Replaces nothing."""
    import shlex

    from smr_edge.core.errors import InputError
    from smr_tools.onboarding.starter import blank_files, reference_files, write_new

    if blank and fmu:
        raise InputError("give either --blank or --fmu")
    if fmu:
        from smr_tools.onboarding.from_fmu import draft_from_fmu

        files, summary = draft_from_fmu(fmu)
    else:
        files = blank_files() if blank else reference_files()
    write_new(folder, files)
    print(f"{folder}: {', '.join(dict.fromkeys(Path(name).parts[0] for name in files))}")
    place, tags = shlex.quote(str(folder)), shlex.quote(str(folder / "tags.csv"))
    if fmu:
        print(f"{summary} Check what plant.yaml marks as guessed. Then:")
        print(f"  smr sim --config {place}\n  smr check {place}  # while that runs")
    elif blank:
        print("Set the PLC's address in plant.yaml, and fill in tags.csv or export your own list. Then:")
        print(f"  smr import-tags {tags} {place}\n  smr check {place}")
    else:
        print(f"With `smr sim` running:\n  smr check {place}\n  smr run {place}")
