"""How long a day's backlog of the reference plant takes to reach a mosquitto broker on loopback."""

import socket
import subprocess
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from smr_edge.api.mqtt import Publisher
from smr_edge.api.mqtt_messages import JournalMessages
from smr_edge.api.mqtt_position import Position
from smr_edge.config.api import Mqtt
from smr_edge.config.controller import Config, load_config
from smr_edge.core.decision import Inputs
from smr_edge.journal.writer import Journal
from smr_edge.runtime.session import Session
from smr_sim.plant import Plant

_DAY_S = 86400
_FLUSH_CYCLES = 500


class Backlog(NamedTuple):
    """The size of a backlog of messages, and the time that publishing it took."""

    messages: int
    payload_bytes: int
    wall_s: float
    cpu_s: float  # of the publishing process


def _record_day(state_dir: Path) -> float:
    """Watch the plant for a day, with one cycle for each sample. Returns the time of the last."""
    reference = load_config()
    period_s, plant = reference.journal.history_period_s, Plant()
    config, start_unix_s = Config(plant=reference.plant, period_s=period_s), time.time() - _DAY_S
    with Journal(state_dir, config.journal) as journal:
        session, written = Session(config, "advisory", journal), threading.Semaphore(0)
        for cycle in range(round(_DAY_S / period_s)):
            plant.advance(0.1)  # enough for fresh noise
            frame, unix_s = plant.frame(), start_unix_s + cycle * period_s
            frame.time_s = cycle * period_s
            session.step(frame, Inputs(), unix_s)
            if cycle % _FLUSH_CYCLES == 0:
                journal.flush(lambda _: written.release())
                written.acquire()
    return unix_s


@contextmanager
def _broker(program: Path) -> Iterator[str]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    # Without a configuration file, mosquitto listens on loopback alone.
    with subprocess.Popen([str(program), "-p", str(port)], stderr=subprocess.PIPE, text=True) as process:
        try:
            assert process.stderr
            next(line for line in process.stderr if "running" in line.split()[-1:])
            yield f"mqtt://127.0.0.1:{port}"
        finally:
            process.terminate()


def measure(state_dir: Path, mosquitto: Path) -> Backlog:
    """Record a day's journal, and time how long the publisher takes to send it to a local broker."""
    last_unix_s = _record_day(state_dir)
    messages = JournalMessages(state_dir).after(Position(), _DAY_S)
    with _broker(mosquitto) as url:
        publisher = Publisher(Mqtt(url=url), state_dir, 1)
        thread = threading.Thread(target=publisher.run, daemon=True)
        started_s, cpu_before_s = time.monotonic(), time.process_time()
        thread.start()
        while publisher.sent_unix_s < last_unix_s:
            time.sleep(0.1)
        wall_s, cpu_s = time.monotonic() - started_s, time.process_time() - cpu_before_s
        publisher.stop()
        thread.join()
    return Backlog(len(messages), sum(len(message.payload) for message in messages), wall_s, cpu_s)
