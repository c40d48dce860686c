"""Arguments that several commands take."""

import os
from pathlib import Path
from typing import Annotated

import typer

ConfigArgument = Annotated[
    Path | None, typer.Argument(help="A controller file or its folder; the reference plant's when not given.")
]
StateDirOption = Annotated[
    Path, typer.Option(envvar="SMR_STATE_DIR", help="The controller's folder for its journal and tokens.")
]
SchedulerOption = Annotated[
    str | None,
    typer.Option(metavar="ADDRESS", help="A Dask scheduler to run on, in place of the local cores."),
]
JournalArgument = Annotated[Path, typer.Argument(help="A state folder, or an incident's archive.")]
TIME_HELP = "A date and time such as 2027-01-31T23:40 (local unless it has a zone), or controller seconds."

DEFAULT_STATE_DIR = Path(os.environ.get("XDG_STATE_HOME") or "~/.local/state").expanduser() / "smr-edge"
