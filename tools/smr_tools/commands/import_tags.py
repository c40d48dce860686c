from pathlib import Path
from typing import Annotated, Literal

import typer


def command(
    tags: Annotated[Path, typer.Argument(help="The tag list, as CSV.")],
    plant: Annotated[Path, typer.Argument(help="A plant file, or the folder with plant.yaml.")],
    update: Annotated[
        bool, typer.Option("--update", help="Where the file and the list differ, take the list's value.")
    ] = False,
    numbering: Annotated[
        Literal["modicon", "from-0", "from-1"] | None,
        typer.Option(help="How Modbus addresses count. Needed unless they read like 40001 (modicon)."),
    ] = None,
    column: Annotated[
        list[str] | None, typer.Option(metavar="KEY=HEADING", help="Say what a column means.")
    ] = None,
) -> None:
    """Add the points of a tag list to a plant file. Its comments and values are kept."""
    from collections import Counter

    from smr_edge.core.errors import OperationError
    from smr_tools.onboarding.merging import PlantFile
    from smr_tools.onboarding.rows import read_rows
    from smr_tools.onboarding.tag_list import interpret

    file = PlantFile(plant)
    rows, unused = read_rows(tags, column or ())
    listed = interpret(rows, file.devices, numbering)
    changes = file.merge(listed.entries, update)
    file.save(tags)

    added = Counter(place[0] for place in changes.added)
    print(
        f"{file.path}: added {added['channels']} channels, {added['setpoints']} set points "
        f"and {added['handshake'] + added['devices']} handshake points"
    )
    for words, names in (
        ("Columns not used (see --column)", unused),
        ("Rows left out", listed.skipped),
        ("Not in the list, and kept", changes.unlisted),
    ):
        if names:
            print(f"{words}: {', '.join(names)}")
    for difference in changes.differences:
        print(f"{'Updated' if update else 'Kept'} {difference}")
    if changes.differences and not update:
        raise OperationError("the file's values were kept where the list differs; --update takes the list's")
