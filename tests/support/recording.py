"""The kiln under a controller that keeps a journal, in lock-step."""

import shutil
import threading
from contextlib import contextmanager

from smr_edge.journal.writer import Journal
from smr_edge.runtime.session import Session
from support.kiln import Kiln, Loop

NOON_UNIX_S = 1_800_014_400  # 2027-01-15 12:00 UTC


def flush(journal):
    done = threading.Event()
    journal.flush(lambda written: done.set())
    assert done.wait(30)


@contextmanager
def recording(config, folder, kiln=None, authority="autonomous", clock_error_s=0):
    with Journal(folder, config.journal) as journal:
        session, kiln = Session(config, authority, journal), kiln or Kiln()

        def step(frame, inputs):
            if session.controller.cycle % 500 == 499:
                flush(journal)
            return session.step(frame, inputs, NOON_UNIX_S + kiln.time_s + loop.clock_error_s)

        loop = Loop(config, kiln, step=step)
        loop.journal, loop.controller = journal, session.controller
        loop.clock_error_s = clock_error_s
        yield loop


def as_a_kill_leaves_it(folder, copy):
    """Copy the state folder of a controller that is running, but has nothing left to write."""
    return shutil.copytree(folder, copy, ignore=shutil.ignore_patterns("*-shm"))
