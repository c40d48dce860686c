from pathlib import Path
from typing import Annotated

import typer


def command(
    folder: Annotated[Path, typer.Argument(help="Holds the Modelica Association's Reference FMUs.")],
) -> None:
    """Run each reference FMU, and compare its outputs with the result that it carries."""
    from benchmarks.reference_fmus import TOLERANCE, compare, fed_through
    from smr_edge.core.errors import InputError, OperationError

    results = {path.relative_to(folder): compare(path) for path in sorted(folder.rglob("*.fmu"))}
    if not results:
        raise InputError(f"{folder}: holds no FMU")
    for name, (rows, outputs, worst_error) in results.items():
        print(f"{name}: {rows:,} rows of {outputs} outputs, worst error {worst_error:.2g}")
    wrong = [str(name) for name, result in results.items() if not result.worst_error <= TOLERANCE]
    for name in results:
        if repeated := fed_through(folder / name):
            print(f"{name}: {sum(repeated.values())} of {len(repeated)} inputs came back unchanged")
            wrong += [f"{name} ({output})" for output, same in repeated.items() if not same]
    if wrong:
        raise OperationError(f"further than {TOLERANCE:g} from the expected result: {', '.join(wrong)}")
