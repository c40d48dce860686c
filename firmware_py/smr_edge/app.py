"""Wires the journal, the controller, the fieldbus and the remote interfaces into `smr run`."""

import asyncio
import logging
import signal
from contextlib import closing
from pathlib import Path

from smr_edge.api.logs import log_events, logging_to
from smr_edge.api.server import serving
from smr_edge.config.controller import Config
from smr_edge.core.decision import Authority
from smr_edge.journal.writer import Journal
from smr_edge.runtime.scan import Runtime
from smr_edge.runtime.session import Session

log = logging.getLogger(__name__)


async def run(config: Config, authority: Authority | None, state_dir: Path, speed: float = 1.0) -> None:
    """Scan until SIGINT or SIGTERM."""
    with logging_to(config.api.log_format), closing(Journal(state_dir, config.journal)) as journal:
        runtime = Runtime(Session(config, authority, journal, speed), speed)
        runtime.listeners.append(log_events)
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, runtime.stop)
        async with serving(runtime, config.api, state_dir):
            await runtime.run()
        if runtime.decision and runtime.decision.command:
            log.warning("stopped without a hand-over: the plant's watchdog will hold it, then shut it down")
