from pathlib import Path
from typing import Annotated

import typer


def command(
    out: Annotated[Path, typer.Option(help="The folder for the bundles.")] = Path("models"),
    only: Annotated[list[str] | None, typer.Option(help="Rebuild just this family of models.")] = None,
) -> None:
    """Rebuild the shipped models from the simulator."""
    import importlib
    import pkgutil
    import time

    from smr_edge.core.errors import InputError
    from smr_tools.commission import shipped as commissioning
    from smr_training import shipped

    names = (module.name for module in pkgutil.iter_modules(shipped.__path__))
    modules = {name: importlib.import_module(f"{shipped.__name__}.{name}") for name in names}
    recipes = [name for name, module in modules.items() if hasattr(module, "build")]  # the rest make data
    families = sorted([*recipes, *commissioning.COMMISSIONED])
    for name in only or ():
        if name not in families:
            raise InputError(f"--only {name}: choose from {', '.join(families)}")
    if commissioned := [name for name in commissioning.COMMISSIONED if name in (only or families)]:
        commissioning.build(out, commissioned, lambda text: print(text, flush=True))
    for name in (name for name in recipes if name in (only or families)):
        started_s = time.monotonic()
        modules[name].build(out)
        print(f"{name}: built in {time.monotonic() - started_s:.0f} s")
