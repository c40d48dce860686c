"""`smr import-tags`: add a tag list's points to a plant file."""

from pathlib import Path
from typing import Annotated, Literal

import typer


def command(
    tags: Annotated[Path, typer.Argument(help="The tag list, as CSV or an Excel workbook.")],
    plant: Annotated[Path, typer.Argument(help="A plant file, or the folder with plant.yaml.")],
    update: Annotated[
        bool, typer.Option("--update", help="Where the file and the list differ, take the list's value.")
    ] = False,
    numbering: Annotated[
        Literal["modicon", "from-0", "from-1"] | None,
        typer.Option(help="How Modbus addresses count. Needed unless they read like 40001 (modicon)."),
    ] = None,
    column: Annotated[
        list[str] | None,
        typer.Option(metavar="KEY=HEADING", help="Say what a column means. KEY= says that none means it."),
    ] = None,
    sheet: Annotated[str | None, typer.Option(help="The sheet of a workbook.")] = None,
) -> None:
    """Add the points of a tag list to a plant file. Its comments and values are kept."""
    from collections import Counter

    from smr_edge.core.errors import OperationError
    from smr_edge.tag_import.merging import PlantFile
    from smr_edge.tag_import.rows import read_rows
    from smr_edge.tag_import.tag_list import interpret

    file = PlantFile(plant)
    table = read_rows(tags, column or (), sheet)
    listed = interpret(table, file.devices, numbering)
    changes = file.merge(listed.entries, update)
    file.save(tags)

    added = Counter(place[0] for place in changes.added)
    print(
        f"{file.path}: added {added['channels']} channels, {added['setpoints']} set points "
        f"and {added['handshake'] + added['devices']} handshake points"
    )
    for words, names in (
        ("Columns not used (see --column)", table.unused_headings),
        ("Not used, being for a protocol that the device does not speak", listed.other_protocol_columns),
        ("Rows left out", listed.skipped),
        ("Not in the list, and kept", changes.unlisted),
    ):
        if names:
            print(f"{words}: {', '.join(names)}")
    for difference in changes.differences:
        print(f"{'Updated' if update else 'Kept'} {difference}")
    if changes.differences and not update:
        raise OperationError("the file's values were kept where the list differs; --update takes the list's")
