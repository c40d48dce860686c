"""The file in the state folder that tells local commands where the controller listens."""

import fcntl
import json
import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from smr_edge.core.errors import OperationError
from smr_edge.core.files import replacing

FILE_NAME = "api.json"
_VERSION = 1

log = logging.getLogger(__name__)


class ApiEndpoint(NamedTuple):
    """Where a running controller listens, and the file of its TLS certificate if it has one."""

    url: str
    certificate: str | None = None
    opcua_url: str | None = None


@contextmanager
def published(endpoint: ApiEndpoint, state_dir: Path) -> Iterator[None]:
    """Keep the endpoint's file in the state folder while the context is open.

    The file stays locked, so that one left by a crash never sends a token to the port's next owner.
    """
    path = state_dir / FILE_NAME
    with ExitStack() as stack:
        try:
            with replacing(path) as scratch:
                file = stack.enter_context(scratch.open("wb", buffering=0))
                fcntl.flock(file, fcntl.LOCK_EX)
                file.write(json.dumps({"version": _VERSION, **endpoint._asdict()}).encode() + b"\n")
        except OSError as error:
            log.error("%s cannot be written (%s); commands need --url and --token-file", path, error.strerror)
        try:
            yield
        finally:
            with suppress(OSError):
                path.unlink()


def find_endpoint(state_dir: Path) -> ApiEndpoint:
    """The endpoint of the controller that runs on a state folder. Raises an OperationError if none does."""
    with suppress(FileNotFoundError), (state_dir / FILE_NAME).open("rb") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:  # a running controller holds the lock
            content = json.load(file)
            return ApiEndpoint(content["url"], content["certificate"], content["opcua_url"])
    raise OperationError(f"no controller is running on {state_dir}; start one, or give --state-dir or --url")
