"""A configuration as one folder that can move to another machine."""

import shutil
from pathlib import Path

from smr_edge.bundles.bundle import bundle_files, is_bundle
from smr_edge.config.controller import Config, write_config
from smr_edge.core.errors import InputError

SECRETS_FOLDER = "pki"  # in the state folder


def copy_bundle(source: Path, folder: Path) -> None:
    """Copy a bundle's own files, without its report."""
    folder.mkdir(parents=True, exist_ok=True)
    for part, content in bundle_files(source).items():
        (folder / part).write_bytes(content)


def copy_config(config: Config, folder: Path, secrets_folder: Path) -> dict[Path, Path]:
    """Write one controller file, with its console file and bundles, into a new folder.

    Certificates, keys and passwords stay out, and the copy expects them in `secrets_folder`. Returns the
    present place of each, by its expected one.
    """
    secrets: dict[Path, Path] = {}
    bundles: dict[Path, str] = {}

    def moved(path: Path) -> str:
        if path == config.api.console:
            shutil.copyfile(path, folder / "console.yaml")
            return "console.yaml"
        if is_bundle(path):
            name = bundles.setdefault(path, f"models/{len(bundles) + 1}-{path.name.lstrip('0123456789-')}")
            copy_bundle(path, folder / name)
            return name
        if secrets.setdefault(secrets_folder / path.name, path) != path:
            raise InputError(f"{path}: another certificate or key has the same file name")
        return str(secrets_folder / path.name)

    folder.mkdir()
    write_config(config, folder / "controller.yaml", moved)
    return secrets
