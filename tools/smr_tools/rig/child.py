"""`python -m smr_tools.rig.child MODULE ARGUMENT...` runs a module until the rig that started it has gone."""

import os
import runpy
import signal
import sys
import threading


def _stop_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)  # returns when the pipe closes, even if the rig was killed
    os.kill(os.getpid(), signal.SIGTERM)


if __name__ == "__main__":
    threading.Thread(target=_stop_with_parent, daemon=True).start()
    del sys.argv[0]
    runpy.run_module(sys.argv[0], run_name="__main__")
