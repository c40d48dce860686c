"""Arguments that several commands take."""

import functools
import inspect
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

from smr_edge.core.errors import InputError
from smr_edge.tables.options import DateOrder, Decimal, ReadOptions, TimeUnit

ConfigArgument = Annotated[
    Path | None, typer.Argument(help="A controller file or its folder; the reference plant's when not given.")
]
StateDirOption = Annotated[
    Path, typer.Option(envvar="SMR_STATE_DIR", help="The controller's folder for its journal and tokens.")
]
SimulatedConfigOption = Annotated[
    Path | None,
    typer.Option(
        "--config",
        help="A controller file beside a model.yaml, or its folder; else the reference plant.",
    ),
]
SchedulerOption = Annotated[
    str | None,
    typer.Option(metavar="ADDRESS", help="A Dask scheduler to run on, in place of the local cores."),
]
JournalArgument = Annotated[Path, typer.Argument(help="A state folder, or an incident's archive.")]
TIME_HELP = "A date and time such as 2027-01-31T23:40 (local unless it has a zone), or controller seconds."

DEFAULT_STATE_DIR = Path(os.environ.get("XDG_STATE_HOME") or "~/.local/state").expanduser() / "smr-edge"

TablesArgument = Annotated[
    list[Path],
    typer.Argument(metavar="TABLE...", help="CSV, Excel or Parquet files, or folders of them."),
]


def _reading(
    time: Annotated[
        str | None, typer.Option(help="The time column.  [default: found by its heading or cells]")
    ] = None,
    group: Annotated[str | None, typer.Option(help="The column that names runs.  [default: run]")] = None,
    zone: Annotated[
        str | None, typer.Option(help="The zone of local timestamps, such as Europe/Berlin.  [default: UTC]")
    ] = None,
    time_unit: Annotated[
        TimeUnit | None, typer.Option(help="Of times that are numbers.  [default: as the file shows, or s]")
    ] = None,
    date_order: Annotated[DateOrder | None, typer.Option(help="Of dates such as 01/02/2024.")] = None,
    decimal: Annotated[Decimal | None, typer.Option(help="The decimal mark, if no cell shows it.")] = None,
    bad_value: Annotated[
        list[float] | None,
        typer.Option(metavar="X", help="A number that stands for a missing reading. May be repeated."),
    ] = None,
    usual_bad_values: Annotated[
        bool, typer.Option(help="Take -9999 and the like as missing, where far from the other readings.")
    ] = True,
    good_quality: Annotated[
        list[str] | None,
        typer.Option(metavar="CODE", help="A quality code that means good. May be repeated."),
    ] = None,
    sheet: Annotated[str | None, typer.Option(help="The sheet of a workbook that has several.")] = None,
    long: Annotated[
        str | None,
        typer.Option(
            metavar="TAG,VALUE[,QUALITY]", help="The columns of a table with a row for each sample."
        ),
    ] = None,
    data_column: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="A column of plain data that is named like a tag or a quality."),
    ] = None,
) -> ReadOptions:
    """The options of every command that reads a table. `reads_tables` copies this signature."""
    return ReadOptions(
        time=time,
        group=group,
        zone=zone,
        time_unit=time_unit,
        date_order=date_order,
        decimal=decimal,
        bad_values=bad_value or (),
        usual_bad_values=usual_bad_values,
        good_quality=good_quality or (),
        sheet=sheet,
        long=[name.strip() for name in long.split(",")] if long else (),
        data_columns=data_column or (),
    )


def reads_tables(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the reader's options. It receives them together, as its parameter `reading`."""
    shared = inspect.signature(_reading).parameters
    own = [item for item in inspect.signature(command).parameters.values() if item.name != "reading"]
    parameters = [item.replace(kind=item.KEYWORD_ONLY) for item in (*own, *shared.values())]

    @functools.wraps(command)
    def with_reading(**given: Any) -> None:
        reading = _reading(**{name: given.pop(name) for name in shared})
        command(**given, reading=reading)

    # Typer builds the command line from these two.
    with_reading.__dict__["__signature__"] = inspect.Signature(parameters)
    with_reading.__annotations__ = {item.name: item.annotation for item in parameters}
    return with_reading


def refuse_input_as_output(out: Path, tables: Sequence[Path]) -> None:
    """Refuse an output that would replace a table, or would be read as one the next time."""
    from smr_edge.tables.files import TABLE_SUFFIXES

    for table in tables:
        if out.exists() and table.exists() and out.samefile(table):
            raise InputError(f"{out}: is the input table; name another file for --out")
        if out.resolve().parent == table.resolve() and out.suffix.lower() in TABLE_SUFFIXES:
            raise InputError(f"{out}: is in the folder of input tables; name another place for --out")
