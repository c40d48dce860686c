from pathlib import Path
from typing import Annotated, Literal

import typer


def command(
    archive: Annotated[Path, typer.Argument(help="From `smr package`, still packed.")],
    config: Annotated[
        Literal["keep", "replace"] | None, typer.Option(help="The box's configuration, if it was edited.")
    ] = None,
    root: Annotated[Path, typer.Option(help="Install under here, and start nothing.")] = Path("/"),
) -> None:
    """Upgrade a box. The archive's signature is checked before any of its code runs."""
    import subprocess
    import sys

    from smr_edge.bundles.trust import TrustedKeys
    from smr_edge.core.errors import OperationError
    from smr_tools.deploy.install import SUMS, Installation
    from smr_tools.deploy.signatures import unpacked_archive

    with unpacked_archive(archive) as folder:
        signer = TrustedKeys(Installation(root).state).check(folder / SUMS, str(archive))
        print(
            f"Signed by {signer}." if signer else "No keys are trusted, so no signature is checked.",
            flush=True,
        )
        options = ["--root", str(root), *(["--config", config] if config else [])]
        # Isolated, so that the installer sees the new release's libraries and not this one's.
        if subprocess.run([sys.executable, "-I", "-S", str(folder / "install.py"), *options]).returncode:
            raise OperationError(f"{archive}: its installer failed")
