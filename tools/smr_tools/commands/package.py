import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

from smr_tools.commands._options import ConfigArgument

_CHECKOUT = Path(__file__).parents[3]


def command(
    arch: Annotated[Literal["aarch64", "x86_64"], typer.Option(help="The box's processor.")],
    config: ConfigArgument = None,
    out: Annotated[Path | None, typer.Option(help="dist/smr-edge-ARCH.tar.gz when not given.")] = None,
    python: Annotated[str, typer.Option(help="The box's Python.")] = "{}.{}".format(*sys.version_info),
    source: Annotated[
        Path | None, typer.Option(help="An smr-edge checkout or wheel; this checkout when not given.")
    ] = None,
) -> None:
    """Build an offline install archive for a box."""
    from smr_edge.config.slips import load_config_without_slips
    from smr_edge.controller.controller import Controller
    from smr_edge.core.errors import InputError
    from smr_tools.deploy.archive import build_archive
    from smr_tools.deploy.packing import check_name

    out = out or Path(f"dist/smr-edge-{arch}.tar.gz")
    check_name(out)
    if source is None and not (_CHECKOUT / "firmware_py").is_dir():
        raise InputError("this smr does not run from a checkout: name one, or a wheel, with --source")
    settings = load_config_without_slips(config)
    Controller(settings)  # a mismatched bundle is refused here, and not on the box
    secrets = build_archive(settings, source or _CHECKOUT, arch, python, out)
    print(f"{out}: {out.stat().st_size / 2**20:.0f} MiB, {settings.authority} authority")
    for on_box, here in secrets.items():
        print(f"not included: copy {here} to {on_box}, owned by the user smr-edge")
