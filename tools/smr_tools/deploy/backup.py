"""Saves a box as one file, while its controller runs or not."""

import shutil
import stat
import tempfile
import time
from pathlib import Path
from typing import Literal

import yaml

from smr_edge.api.mqtt_position import FILE_NAME as MQTT_POSITION
from smr_edge.api.tokens import token_files
from smr_edge.bundles.bundle import load_bundle
from smr_edge.bundles.trust import FOLDER_NAME as TRUSTED_KEYS
from smr_edge.config.controller import Config, load_config
from smr_edge.config.schema import Schema
from smr_edge.core.errors import InputError
from smr_edge.core.release import this_release
from smr_edge.journal.schema import FILE_NAME as JOURNAL
from smr_edge.journal.snapshot import copy_journal
from smr_edge.runtime.model_store import FOLDER_NAME as MODELS
from smr_edge.stages.pipeline import model_slots
from smr_tools.deploy.config_copy import SECRETS_FOLDER, copy_config
from smr_tools.deploy.packing import SUFFIX, pack, write_sums

DESCRIPTION = "backup.json"
AS_WRITTEN = "as-written"  # beside the controller file: the user's own files, for their comments


class Description(Schema):
    """The content of backup.json. Beside it lie the folders `config` and `state`."""

    version: Literal[1] = 1
    release: str
    unix_s: float
    with_secrets: bool
    webhook_left_out: bool  # its URL is a secret


def write_backup(controller_file: Path, state_dir: Path, out: Path, with_secrets: bool) -> Description:
    """Save the configuration with its bundles, and the state folder."""
    config = load_config(controller_file)
    for bundle in filter(None, model_slots(config).values()):
        load_bundle(bundle)  # one that has lost its manifest would pass for a secret, and be left out
    if not (state_dir / JOURNAL).is_file():
        raise InputError(f"{state_dir}: holds no journal; name the controller's folder with --state-dir")
    secret_url = config.api.webhook.url if config.api.webhook and not with_secrets else None
    description = Description(
        release=this_release(),
        unix_s=time.time(),
        with_secrets=with_secrets,
        webhook_left_out=bool(secret_url),
    )
    out.parent.mkdir(parents=True, exist_ok=True)
    # Beside the output, since a box's temporary folder is often in memory.
    with tempfile.TemporaryDirectory(dir=out.parent, prefix=".backup-") as scratch:
        folder = Path(scratch)
        copied = _without_webhook(config) if secret_url else config
        secrets = copy_config(copied, folder / "config", Path("../state", SECRETS_FOLDER))
        _copy_as_written(controller_file, folder / "config" / AS_WRITTEN, secret_url)
        _copy_state(state_dir, folder / "state")
        if with_secrets:
            _copy_secrets(state_dir, list(secrets.values()), folder / "state")
        (folder / DESCRIPTION).write_text(description.model_dump_json(indent=1), encoding="utf-8")
        write_sums(folder)
        pack(folder, out, out.name.removesuffix(SUFFIX), private=True)
    return description


def _without_webhook(config: Config) -> Config:
    written = config.as_written()
    del written["api"]["webhook"]
    return Config.model_validate(written)


def _copy_as_written(controller_file: Path, folder: Path, secret_url: str | None) -> None:
    """Copy the controller file and its includes. If `secret_url` cannot be blanked, it stays out."""
    folder.mkdir()
    content = controller_file.read_bytes()
    for key, value in yaml.safe_load(content).items():
        if isinstance(value, str) and (controller_file.parent / value).is_file():
            shutil.copyfile(controller_file.parent / value, folder / f"{key}.yaml")
    if secret_url is None:
        (folder / "controller.yaml").write_bytes(content)
    elif secret_url.encode() in content:
        (folder / "controller.yaml").write_bytes(content.replace(secret_url.encode(), b"LEFT-OUT"))


def _copy_state(state_dir: Path, folder: Path) -> None:
    folder.mkdir()
    # The position comes before the journal, so that it cannot lie beyond the journal's end.
    if (state_dir / MQTT_POSITION).exists():
        shutil.copyfile(state_dir / MQTT_POSITION, folder / MQTT_POSITION)
    copy_journal(state_dir, folder / JOURNAL)
    for name in (MODELS, TRUSTED_KEYS):
        if (state_dir / name).exists():
            shutil.copytree(state_dir / name, folder / name, ignore=shutil.ignore_patterns(".*"))


def _copy_secrets(state_dir: Path, named: list[Path], folder: Path) -> None:
    """Copy the tokens, and the files that the configuration names. Some are made only on first use."""
    (folder / SECRETS_FOLDER).mkdir()
    for path in filter(Path.exists, named):
        shutil.copyfile(path, folder / SECRETS_FOLDER / path.name)
    for path in token_files(state_dir):
        if not path.stat().st_mode & stat.S_IRWXO:  # the controller ignores one that is open to every user
            shutil.copyfile(path, folder / path.name)
