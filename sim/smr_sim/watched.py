"""Running a user's model in a child process, so that one which hangs or crashes ends only its own run.

The model's wrapper notes in shared memory when it is inside the model, and at what plant time. The parent
ends a child that stays inside one step for too long.
"""

import atexit
import math
import mmap
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
import traceback
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from multiprocessing.connection import Connection
from typing import Any, TypeVar

from smr_edge.core.errors import InputError, OperationError
from smr_sim.model import ModelFailure

Answer = TypeVar("Answer")

# The slots of the activity record. STEP_AT_S is the plant time while the model runs, and else NaN.
STEP_AT_S, PHASE = range(2)
MAKING, SETTLING, RUNNING = range(3)
_RECORD_BYTES = 16
_POLL_S = 0.1
_EXIT_S = 2.0  # for a child to clean up

activity: Any = memoryview(bytearray(_RECORD_BYTES)).cast("d")  # a child replaces it with the shared one


def moment_in_words(phase: float, time_s: float) -> str:
    if phase == MAKING:
        return "while it was being made"
    if phase == SETTLING:
        return f"{time_s:.9g} s into settling, before time 0"
    return f"at plant time {time_s:.9g} s"


@contextmanager
def inside_model(phase: int, time_s: float) -> Iterator[None]:
    """Within this block the parent, if there is one, counts the time toward `step_timeout_s`."""
    activity[PHASE], activity[STEP_AT_S] = phase, time_s
    try:
        yield
    finally:
        activity[STEP_AT_S] = math.nan


class ChildLost(ModelFailure):
    """The child hung or died. `moment` says when, if it was inside the model."""

    def __init__(self, cause: str, moment: str | None = None) -> None:
        super().__init__(cause)
        self.moment = moment


class WatchedProcess:
    """A child process that calls functions, one at a time. It ends when this object or its parent does."""

    def __init__(self) -> None:
        scratch = tempfile.mkdtemp(prefix="smr-model-")  # a child that is killed cannot remove its own files
        ours, theirs = socket.socketpair()
        with theirs, tempfile.TemporaryFile() as file:
            file.truncate(_RECORD_BYTES)
            self._activity: Any = memoryview(mmap.mmap(file.fileno(), _RECORD_BYTES)).cast("d")
            self._activity[STEP_AT_S] = math.nan
            handles = theirs.fileno(), file.fileno()
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-c", f"import {__name__} as child; child.serve{handles}"],
                stdin=subprocess.PIPE,
                stdout=sys.__stderr__,  # what a model prints must not mix with a command's results
                pass_fds=handles,
                env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "TMPDIR": scratch},
                start_new_session=True,
            )
        self._connection = Connection(ours.detach())
        self.close = weakref.finalize(self, _end, self._process, self._connection, scratch)

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def call(self, step_timeout_s: float, function: Callable[..., Answer], *arguments: object) -> Answer:
        """The function's answer in the child. Raises ChildLost, or the error that the function raised."""
        try:
            self._connection.send((function, arguments))
            self._wait(step_timeout_s)
            error, answer = self._connection.recv()
        except (EOFError, ConnectionError):
            status = self._process.wait()
            how = f"signal {signal.Signals(-status).name}" if status < 0 else f"exit status {status}"
            raise ChildLost(f"the model ended its process with {how}", self._moment()) from None
        except BaseException:
            self._process.kill()
            self._process.wait()
            raise
        if error:
            raise error
        return answer

    def _wait(self, step_timeout_s: float) -> None:
        """Wait for an answer. It counts its own polls, so a machine that slept has not hung."""
        last_step_at_s, polls_in_step = math.nan, 0
        while not self._connection.poll(_POLL_S):
            step_at_s = self._activity[STEP_AT_S]
            # Outside the model the time is NaN, which equals nothing, so the count stays at zero.
            polls_in_step = polls_in_step + 1 if step_at_s == last_step_at_s else 0
            last_step_at_s = step_at_s
            if polls_in_step * _POLL_S >= step_timeout_s:
                cause = f"the model hung: no answer in {step_timeout_s:g} s (`step_timeout_s`)"
                raise ChildLost(cause, self._moment())

    def _moment(self) -> str | None:
        step_at_s = self._activity[STEP_AT_S]
        return None if math.isnan(step_at_s) else moment_in_words(self._activity[PHASE], step_at_s)


def _end(process: "subprocess.Popen[bytes]", connection: Connection, scratch: str) -> None:
    connection.close()
    try:
        process.communicate(timeout=2 * _EXIT_S)
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()
    shutil.rmtree(scratch, ignore_errors=True)


def _exit_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)  # returns when the pipe closes, even if the parent was killed
    time.sleep(_EXIT_S)
    os._exit(1)


def serve(socket_handle: int, record_handle: int) -> None:
    """The child's side: answer calls until the parent closes the connection."""
    global activity
    activity = memoryview(mmap.mmap(record_handle, _RECORD_BYTES)).cast("d")
    # Last of all, leave without running C libraries' exit code: that of some FMUs corrupts the heap.
    atexit.register(os._exit, 0)
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    connection = Connection(socket_handle)
    while True:
        try:
            function, arguments = connection.recv()
        except (EOFError, ConnectionError):
            return
        reply: tuple[Exception | None, object]
        try:
            reply = None, function(*arguments)
        except (InputError, OperationError) as error:
            reply = error, None
        except Exception:
            reply = RuntimeError(traceback.format_exc()), None
        sys.stdout.flush()
        try:
            connection.send(reply)
        except ConnectionError:
            return
