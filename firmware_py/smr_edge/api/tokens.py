"""A token is a file in the state folder, named ROLE.token or NAME.ROLE.token. Deleting it revokes it."""

import hashlib
import logging
import os
import re
import secrets
import stat
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Literal, NamedTuple, cast, get_args

from smr_edge.core.errors import InputError
from smr_edge.core.files import replacing

Role = Literal["viewer", "operator", "engineer"]
ROLES: tuple[Role, ...] = get_args(Role)  # each may do all that those before it may

_NAME = r"\w[\w.@-]{0,63}"
_FILE_NAME = re.compile(rf"(?:({_NAME})\.)?({'|'.join(ROLES)})\.token")
_REFRESH_PERIOD_S = 1.5
_STOP_WAIT_S = 1.0
_TOKEN = re.compile(rb"[\x21-\x7e]{20,200}")

log = logging.getLogger(__name__)


class Holder(NamedTuple):
    """Whose a token is, and what it allows."""

    name: str
    role: Role

    def may_act_as(self, role: Role) -> bool:
        return ROLES.index(self.role) >= ROLES.index(role)


def token_path(state_dir: Path, role: Role, name: str | None = None) -> Path:
    """The file of a named token, or of the role's own token if there is no name."""
    if name is not None and not re.fullmatch(_NAME, name):
        raise InputError(f"{name!r}: a token's name has up to 64 letters, digits and . _ @ -")
    return state_dir / (f"{name}.{role}.token" if name else f"{role}.token")


def create_token(path: Path) -> str:
    """Write a new random token to a file that only its owner can read, and return it."""
    token = secrets.token_urlsafe(32)
    with replacing(path) as scratch, open(scratch, "x", opener=_owner_only) as file:
        file.write(token + "\n")
        file.flush()
        os.fsync(file.fileno())
    return token


def _owner_only(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)


def read_token(path: Path) -> str:
    """The token in a file, or an InputError if it holds none."""
    with path.open("rb") as file:
        token = file.read(1000).strip()
    if not _TOKEN.fullmatch(token):
        raise InputError(f"{path}: does not hold a token, which is 20 to 200 printable characters")
    return token.decode()


def token_files(state_dir: Path) -> dict[Path, Holder]:
    """Each token file in the state folder, with the holder that its name gives."""
    matches = {path: _FILE_NAME.fullmatch(path.name) for path in sorted(state_dir.glob("*.token"))}
    return {
        path: Holder(match[1] or match[2], cast(Role, match[2])) for path, match in matches.items() if match
    }


def _digest(token: str) -> bytes:
    # Looking up a digest takes a time that says nothing about the token.
    return hashlib.sha256(token.encode(errors="replace")).digest()


class Tokens:
    """The tokens that are in force. A token that cannot be read is logged and ignored; nothing is raised."""

    def __init__(self, state_dir: Path) -> None:
        self._state_dir = state_dir
        self._holders: dict[bytes, Holder] = {}
        self._complaints: set[str] = set()
        self._file_marks: list[tuple[str, int, int]] | None = None  # as of the last reading

    def holder_of(self, token: str) -> Holder | None:
        """The token's holder, or None if it is not in force."""
        return self._holders.get(_digest(token))

    @contextmanager
    def kept_fresh(self) -> Iterator[None]:
        """Read the files now, and follow their changes on a thread, so that no request waits for the disk."""
        stopping = threading.Event()

        def follow() -> None:
            while not stopping.wait(_REFRESH_PERIOD_S):
                if self._complaints or self._present_marks() != self._file_marks:
                    self.refresh()

        self.refresh()
        thread = threading.Thread(target=follow, name="tokens", daemon=True)
        thread.start()
        try:
            yield
        finally:
            stopping.set()
            thread.join(_STOP_WAIT_S)

    def _present_marks(self) -> list[tuple[str, int, int]]:
        """Each token file's name, inode, and time of the last change to its content or its permissions."""
        marks = []
        with suppress(OSError):
            for name in filter(_FILE_NAME.fullmatch, os.listdir(self._state_dir)):
                with suppress(OSError):
                    status = os.stat(f"{self._state_dir}/{name}")
                    marks.append((name, status.st_ino, status.st_ctime_ns))
        return marks

    def refresh(self) -> None:
        """Create each role's standing token where it is missing, and read all the files again."""
        self._file_marks = self._present_marks()
        complaints = set()
        for role in ROLES:
            path = token_path(self._state_dir, role)
            try:
                if not path.exists():
                    create_token(path)
            except (OSError, InputError) as error:
                complaints.add(f"{path} cannot be created: {getattr(error, 'strerror', error)}")
        holders: dict[bytes, Holder] = {}
        # Should one token be in two files, the lesser role is read last and wins.
        files = token_files(self._state_dir).items()
        for path, holder in sorted(files, key=lambda item: -ROLES.index(item[1].role)):
            try:
                if path.stat().st_mode & stat.S_IRWXO:
                    raise InputError(f"{path}: is open to every user, and ignored; delete it or chmod it 600")
                holders[_digest(read_token(path))] = holder
            except (OSError, InputError) as error:
                complaints.add(str(error))
        for complaint in complaints - self._complaints:
            log.error("%s", complaint)
        self._holders, self._complaints = holders, complaints
