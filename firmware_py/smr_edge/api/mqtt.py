"""Publishes the journal over MQTT. The journal is the queue, so an outage of the link loses nothing."""

import asyncio
import logging
import math
import threading
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing
from pathlib import Path

from smr_edge.api.mqtt_connection import Broker, BrokerConnection
from smr_edge.api.mqtt_messages import JournalMessages
from smr_edge.api.mqtt_position import load_position, save_position
from smr_edge.config.api import Mqtt
from smr_edge.core.errors import InputError, OperationError

_BATCH = 20  # messages on their way at once, which is as many as mosquitto takes by default
_IDLE_S = 0.5  # as often as the journal is written
_FIRST_RETRY_S = 0.5
_LONGEST_RETRY_S = 30.0
_SAVE_PERIOD_S = 60.0  # spares the flash; after a kill, what was sent since is sent again
_REST_PER_WORK = 4.0  # while it catches up, so that it takes at most a fifth of the processor from the scan
_STOP_WAIT_S = 3.0

log = logging.getLogger(__name__)


class Publisher:
    """Runs on a thread of its own. Other threads may read `connected` and `sent_unix_s`."""

    def __init__(self, config: Mqtt, state_dir: Path, controller_id: int) -> None:
        self._broker, self._state_dir = Broker(config), state_dir
        self._client_id = config.client_id or f"smr-edge-{controller_id}"
        self._messages = JournalMessages(state_dir)
        self._position = self._saved_position = load_position(state_dir)
        self._saved_s = -math.inf
        self._stopping = threading.Event()
        self._retry_s = _FIRST_RETRY_S
        self._trouble: str | None = None
        self.connected = False

    @property
    def sent_unix_s(self) -> float:
        """The time of the newest sample that the broker has confirmed; 0 before the first."""
        return self._position.sample.unix_s

    def stop(self) -> None:
        self._stopping.set()

    def run(self) -> None:
        """Connect, publish and reconnect until stopped."""
        while not self._stopping.is_set():
            try:
                with closing(BrokerConnection(self._broker, self._client_id)) as connection:
                    connection.open()
                    self.connected = True
                    self._publish_until_stopped(connection)
            except Exception as error:  # whatever it was, this thread must live to try again
                self._note_trouble(error)
            self.connected = False
            self._save_position()
            self._stopping.wait(self._retry_s)
            self._retry_s = min(2 * self._retry_s, _LONGEST_RETRY_S)

    def _publish_until_stopped(self, connection: BrokerConnection) -> None:
        # The first goes alone: a broker that refuses it may hang up, and more writes would hide its reason.
        limit = 1
        while not self._stopping.is_set():
            started_s = time.thread_time()
            messages = self._messages.after(self._position, limit)
            for index in connection.publish([(message.topic, message.payload) for message in messages]):
                self._position = messages[index].position
            connection.keep_alive()
            if self._trouble:
                log.info("MQTT works again, and catches up from the journal")
            self._trouble, self._retry_s = None, _FIRST_RETRY_S
            if time.monotonic() - self._saved_s >= _SAVE_PERIOD_S:
                self._save_position()
            is_behind, limit = len(messages) == limit, _BATCH
            self._stopping.wait(_REST_PER_WORK * (time.thread_time() - started_s) if is_behind else _IDLE_S)

    def _note_trouble(self, error: Exception) -> None:
        if str(error) != self._trouble:
            unexpected = not isinstance(error, InputError | OperationError)
            log.warning("MQTT waits, and the journal keeps its data: %s", error, exc_info=unexpected)
        self._trouble = str(error)

    def _save_position(self) -> None:
        if self._position != self._saved_position:
            save_position(self._state_dir, self._position)
            self._saved_position, self._saved_s = self._position, time.monotonic()


@asynccontextmanager
async def publishing_journal(config: Mqtt, state_dir: Path, controller_id: int) -> AsyncIterator[Publisher]:
    """Publish while the context is open. What is left at its end is sent after the next start."""
    publisher = Publisher(config, state_dir, controller_id)
    thread = threading.Thread(target=publisher.run, name="mqtt", daemon=True)
    thread.start()
    try:
        yield publisher
    finally:
        publisher.stop()
        await asyncio.to_thread(thread.join, _STOP_WAIT_S)
