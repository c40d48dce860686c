"""Puts a backup in place on a box. Everything is checked before anything is changed."""

import os
import shutil
import tempfile
import time
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from pydantic import ValidationError

from smr_edge.api.mqtt_position import FILE_NAME as MQTT_POSITION
from smr_edge.api.outbox import FILE_NAME as WEBHOOK_OUTBOX
from smr_edge.bundles.bundle import MANIFEST
from smr_edge.bundles.trust import TrustedKeys
from smr_edge.config.controller import load_config
from smr_edge.config.schema import first_problem
from smr_edge.controller.controller import Controller
from smr_edge.core.errors import InputError
from smr_edge.core.files import sync
from smr_edge.journal.folder import StateFolder
from smr_edge.journal.reader import LoggedEvent, read_journal
from smr_edge.journal.schema import FILE_NAME as JOURNAL
from smr_edge.runtime.config_source import note_config_file
from smr_edge.runtime.model_store import FOLDER_NAME as MODELS
from smr_edge.runtime.model_store import ModelStore
from smr_edge.stages.pipeline import model_slots
from smr_tools.deploy.backup import AS_WRITTEN, DESCRIPTION, Description
from smr_tools.deploy.config_copy import SECRETS_FOLDER, copy_config
from smr_tools.deploy.packing import unpack

# What an earlier controller has left in the state folder, and would not fit the restored journal.
_EARLIER_RECORD = (f"{JOURNAL}*", MODELS, MQTT_POSITION, WEBHOOK_OUTBOX)


class Restored(NamedTuple):
    """What a restore did, and which secrets must still be supplied."""

    description: Description
    last_state: LoggedEvent | None  # the controller's, when the backup was made
    missing_secrets: list[Path]
    moved_aside: list[Path]  # the folders that hold what was there before


def restore_backup(backup: Path, config_dir: Path, state_dir: Path, replace: bool) -> Restored:
    """Write the configuration and the state folder. With `replace`, what is in their way is moved aside."""
    config_dir, state_dir = config_dir.resolve(), state_dir.resolve()
    _check_places(config_dir, state_dir, replace)
    state_dir.parent.mkdir(parents=True, exist_ok=True)
    beside = state_dir if state_dir.exists() else state_dir.parent  # on the disk that will hold the journal
    with tempfile.TemporaryDirectory(dir=beside, prefix=".restore-") as scratch:
        folder = unpack(backup, Path(scratch))
        try:
            description, last_state = _inspect(folder, TrustedKeys(state_dir))
        except InputError as error:
            raise InputError(str(error).replace(f"{folder}/", f"{backup}: ")) from None
        ready = Path(scratch, ".config")
        secrets = copy_config(load_config(folder / "config"), ready, state_dir / SECRETS_FOLDER)
        if (folder / "config" / AS_WRITTEN).exists():
            (folder / "config" / AS_WRITTEN).rename(ready / AS_WRITTEN)

        suffix = time.strftime("before-restore-%Y%m%dT%H%M%SZ", time.gmtime())
        asides = [config_dir.with_name(f"{config_dir.name}.{suffix}"), state_dir / suffix]
        with closing(StateFolder(state_dir)) as locked:
            _put_config(ready, config_dir, asides[0])
            locked.mark_state_restored()  # before the state is there, in case the power fails
            _put_state(folder / "state", state_dir, asides[1])
            note_config_file(state_dir, config_dir / "controller.yaml")
            for path in (config_dir.parent, config_dir, *config_dir.rglob("*"), state_dir):
                sync(path)
    missing = [path for path in secrets if not path.exists()]
    return Restored(description, last_state, missing, [path for path in asides if path.exists()])


def _earlier_record(state_dir: Path) -> list[Path]:
    return [path for pattern in _EARLIER_RECORD for path in state_dir.glob(pattern)]


def _check_places(config_dir: Path, state_dir: Path, replace: bool) -> None:
    if state_dir.is_relative_to(config_dir):
        raise InputError(f"{config_dir}: would hold the state folder too; name a folder of its own")
    if config_dir.exists() and any(config_dir.iterdir()):
        if not (config_dir / "controller.yaml").exists():
            raise InputError(f"{config_dir}: holds files, and no controller.yaml; name another folder")
        if not replace:
            raise InputError(f"{config_dir}: holds a configuration already; --replace moves it aside")
    if _earlier_record(state_dir) and not replace:
        raise InputError(f"{state_dir}: holds a controller's record already; --replace moves it aside")


def _inspect(folder: Path, trusted: TrustedKeys) -> tuple[Description, LoggedEvent | None]:
    """Check that this release can run the backup, and that the box's own keys accept its models."""
    try:
        description = Description.model_validate_json((folder / DESCRIPTION).read_bytes())
    except FileNotFoundError:
        raise InputError(f"{folder / DESCRIPTION} is missing, so `smr backup` did not make it") from None
    except ValidationError as error:
        raise InputError(f"{folder / DESCRIPTION}: {first_problem(error)}") from None
    with read_journal(folder / "state") as reader:
        last_setup, states = reader.last_setup(), reader.events(last=1, kinds=["state"])
    config = ModelStore(folder / "state", load_config(folder / "config")).with_promotions(last_setup)
    Controller(config)
    for slot, bundle in model_slots(config).items():
        if bundle:
            trusted.check(bundle / MANIFEST, f"the backup's {slot}")
    if trusted.files():  # a backup must not add to the keys that a box trusts
        shutil.rmtree(TrustedKeys(folder / "state").folder, ignore_errors=True)
    return description, states[0] if states else None


def _put_config(ready: Path, config_dir: Path, aside: Path) -> None:
    config_dir.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=config_dir.parent, prefix=".restore-") as scratch:
        fresh = Path(shutil.move(ready, scratch))
        for path in (fresh, *fresh.rglob("*")):  # the service may run as another user
            path.chmod(0o755 if path.is_dir() else 0o644)
        if config_dir.exists() and any(config_dir.iterdir()):
            config_dir.rename(aside)
        fresh.replace(config_dir)


def _put_state(source: Path, state_dir: Path, aside: Path) -> None:
    """Move the backup's files in. Tokens and secrets of the box stay, unless the backup has their names."""

    def move_aside(path: Path) -> None:
        target = aside / path.relative_to(state_dir)
        target.parent.mkdir(parents=True, exist_ok=True)
        path.rename(target)

    for path in _earlier_record(state_dir):
        move_aside(path)
    owner = state_dir.stat()
    for path in sorted(source.rglob("*")):
        target = state_dir / path.relative_to(source)
        if path.is_dir():
            target.mkdir(0o700, exist_ok=True)
        else:
            if target.exists():
                move_aside(target)
            path.chmod(0o600)
            path.rename(target)
        if os.geteuid() == 0:  # the controller may run as a user of its own
            os.chown(target, owner.st_uid, owner.st_gid, follow_symlinks=False)
        sync(target)
        sync(target.parent)
