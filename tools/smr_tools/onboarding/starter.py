"""The files of a new configuration folder."""

import os
import secrets
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from string import Template

from smr_edge.bundles.bundle import bundle_files
from smr_edge.config.loading import shipped
from smr_edge.core.errors import InputError

_SHIPPED_MODELS = "../models/"


def reference_files() -> dict[str, bytes]:
    """The reference plant's files by relative name, with the models that they use in a `models` folder.

    They are copied as text, so that their comments come along.
    """
    configs = shipped("configs")
    files, models = {}, set()
    for path in sorted([*configs.glob("*.yaml"), *configs.glob("scenarios/*.yaml")]):
        text = path.read_text(encoding="utf-8")
        models |= {model for model in shipped("models").iterdir() if model.is_dir() and model.name in text}
        files[str(path.relative_to(configs))] = text.replace(_SHIPPED_MODELS, "models/").encode()
    for model in sorted(models):
        files |= {f"models/{model.name}/{part}": content for part, content in bundle_files(model).items()}
    return files


def new_identity() -> int:
    """A random number, so that no two plants share it. Above 65,535, it also reveals a wrong word order."""
    return 100_000 + secrets.randbelow(900_000_000)


def blank_files() -> dict[str, bytes]:
    """The files of a bare configuration by name, with a random plant identity."""
    identity = new_identity()
    return {
        path.name: Template(path.read_text(encoding="utf-8")).substitute(identity=identity).encode()
        for path in sorted(Path(__file__).with_name("blank").iterdir())
    }


def write_new(folder: Path, files: Mapping[str, bytes]) -> None:
    """Write all of the files or none, and replace nothing."""
    for name in files:
        if os.path.lexists(folder / name):
            raise InputError(f"{folder / name}: exists already, so nothing was written; name another folder")
    with ExitStack() as undo:
        for name, content in files.items():
            path = folder / name
            for parent in reversed(path.parents):
                if not parent.is_dir():
                    parent.mkdir()
                    undo.callback(parent.rmdir)
            with path.open("xb") as file:
                undo.callback(path.unlink)
                file.write(content)
        undo.pop_all()
