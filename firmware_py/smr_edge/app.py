"""Wires the journal, the controller, the fieldbus and the remote interfaces into `smr run`."""

import asyncio
import gc
import logging
import signal
import sys
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from pathlib import Path

from smr_edge.api.access import ApiRoute
from smr_edge.api.logs import log_events, logging_to
from smr_edge.api.server import serving
from smr_edge.config.controller import Config
from smr_edge.core.decision import Authority
from smr_edge.journal.writer import Journal
from smr_edge.runtime.config_source import note_config_file
from smr_edge.runtime.field_models import FieldModels
from smr_edge.runtime.model_store import ModelStore
from smr_edge.runtime.scan import Runtime
from smr_edge.runtime.session import Session

# After each of its system calls, the scan waits this long for a busy thread to give up the interpreter.
_SWITCH_INTERVAL_S = 0.0002

log = logging.getLogger(__name__)


@asynccontextmanager
async def assembled(
    config: Config,
    authority: Authority | None,
    state_dir: Path,
    speed: float = 1.0,
    extra: Sequence[ApiRoute] = (),
) -> AsyncIterator[Runtime]:
    """A runtime with its interfaces listening, ready to run."""
    with Journal(state_dir, config.journal) as journal:
        store = ModelStore(state_dir, config)
        runtime = Runtime(Session(store.startup_config(journal.last_setup), authority, journal, speed), speed)
        runtime.listeners.append(log_events)
        models = FieldModels(runtime, store)
        try:
            async with serving(runtime, config.api, state_dir, models, extra):
                yield runtime
        finally:
            await models.close()


async def run(
    config: Config,
    authority: Authority | None,
    state_dir: Path,
    speed: float = 1.0,
    extra: Sequence[ApiRoute] = (),
    config_file: Path | None = None,
) -> None:
    """Scan until SIGINT or SIGTERM. `config_file` is where `config` was read from."""
    sys.setswitchinterval(_SWITCH_INTERVAL_S)
    with logging_to(config.api.log_format):
        async with assembled(config, authority, state_dir, speed, extra) as runtime:
            if config_file:
                note_config_file(state_dir, config_file)
            for number in (signal.SIGINT, signal.SIGTERM):
                asyncio.get_running_loop().add_signal_handler(number, runtime.stop)
            gc.freeze()  # a full collection would walk all the libraries' objects, and stall the scan
            await runtime.run()
        last_command = runtime.decision.command if runtime.decision else None
        if last_command and last_command.controller_id:  # a hand-over writes the id 0
            unless = "unless the other box takes over, " if runtime.peer.address else ""
            log.warning(
                "stopped without a hand-over: %sthe plant's watchdog will hold it, then shut it down", unless
            )
