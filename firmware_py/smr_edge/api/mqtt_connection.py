"""One connection to an MQTT broker. It only publishes: it subscribes to nothing, and handles no message.

It speaks MQTT 5, because under 3.1.1 a broker confirms even a message that its access rules drop.
"""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from smr_edge.api.client import trusting
from smr_edge.api.listener import load_certificate
from smr_edge.config.api import Mqtt
from smr_edge.core.errors import InputError, OperationError

try:
    from paho.mqtt import client as paho
    from paho.mqtt.enums import CallbackAPIVersion
    from paho.mqtt.packettypes import PacketTypes
    from paho.mqtt.reasoncodes import ReasonCode
except ModuleNotFoundError:
    raise InputError("api.mqtt needs the mqtt extra: pip install '.[mqtt]'") from None

_ANSWER_S = 60.0  # a satellite link may take long over twenty samples
_CONNECT_S = 10.0
_KEEPALIVE_S = 30
_POLL_S = 0.2
_AT_LEAST_ONCE = 1
_RETAINED = ("state", "online")


class Broker:
    """A broker's settings, with their files read. An unfit file raises an InputError."""

    def __init__(self, config: Mqtt) -> None:
        self.config = config
        self.tls = trusting(config.ca_file) if config.encrypted else None
        if self.tls and config.client:
            load_certificate(self.tls, config.client, "api.mqtt.client")
        self.password = None
        if config.password_file:
            with config.password_file.open("rb") as file:
                line = file.readline(8000).rstrip(b"\r\n")
            if not (line and line.isascii()):
                raise InputError(f"{config.password_file}: its first line must be the password, in ASCII")
            self.password = line.decode()


class BrokerConnection:
    """A connection that publishes and waits for the broker's confirmations, blocking its thread.

    Any failure raises an OperationError, after which the connection must be closed.
    """

    def __init__(self, broker: Broker, client_id: str) -> None:
        self._config = broker.config
        self._verdicts: dict[int, ReasonCode] = {}  # of the broker, by message id
        self._refusal: ReasonCode | None = None
        self._announces = False
        client = self._client = paho.Client(CallbackAPIVersion.VERSION2, client_id, protocol=paho.MQTTv5)
        client.connect_timeout = _CONNECT_S
        client.on_connect = client.on_disconnect = self._note_connection
        client.on_publish = self._note_verdict
        if broker.tls:
            client.tls_set_context(broker.tls)
        if broker.config.username:
            client.username_pw_set(broker.config.username, broker.password)

    def open(self, announce: bool = True) -> None:
        """Connect and log in. With `announce`, the topic `online` is true for as long as this lasts."""
        if announce:
            self._client.will_set(f"{self._config.topic}/online", b"false", _AT_LEAST_ONCE, retain=True)
        try:
            self._client.connect(*self._config.address, _KEEPALIVE_S)
        except (OSError, ValueError) as error:
            raise OperationError(f"{self._config.url}: {error}") from None
        self._wait(self._client.is_connected)
        self._announces = announce
        if announce:
            list(self.publish([("online", b"true")]))

    def publish(self, messages: Sequence[tuple[str, bytes]]) -> Iterator[int]:
        """Send topics and payloads together, and yield the index of each as the broker confirms it."""
        ids = [
            self._client.publish(
                f"{self._config.topic}/{topic}", payload, _AT_LEAST_ONCE, topic in _RETAINED
            ).mid
            for topic, payload in messages
        ]
        for index, message_id in enumerate(ids):
            self._wait(partial(self._verdicts.__contains__, message_id))
            if (verdict := self._verdicts.pop(message_id)).is_failure:
                topic = f"{self._config.topic}/{messages[index][0]}"
                raise OperationError(f"{self._config.url}: refused a message on {topic}: {verdict}")
            yield index

    def keep_alive(self) -> None:
        """Answer the broker and ping it. Call this every few seconds."""
        self._exchange(0.0)

    def close(self) -> None:
        """Disconnect. If the connection was announced, the topic `online` becomes false."""
        with suppress(OSError):
            # The broker then publishes the will, as it does when the link is lost.
            reason = ReasonCode(PacketTypes.DISCONNECT, "Disconnect with will message")
            self._client.disconnect(reason if self._announces else None)
        if open_socket := self._client.socket():
            open_socket.close()

    def _wait(self, done: Callable[[], bool]) -> None:
        give_up_s = time.monotonic() + _ANSWER_S
        while not done():
            if time.monotonic() > give_up_s:
                raise OperationError(f"{self._config.url}: no answer within {_ANSWER_S:g} s")
            self._exchange(_POLL_S)

    def _exchange(self, wait_s: float) -> None:
        if self._client.loop(wait_s) != paho.MQTT_ERR_SUCCESS:
            raise OperationError(f"{self._config.url}: {self._refusal or 'the connection was closed'}")

    def _note_connection(self, _client: Any, _user: Any, _flags: Any, reason: ReasonCode, _more: Any) -> None:
        if reason.is_failure and reason != "Unspecified error":  # the library's word for a lost link
            self._refusal = self._refusal or reason

    def _note_verdict(
        self, _client: Any, _user: Any, message_id: int, reason: ReasonCode, _more: Any
    ) -> None:
        self._verdicts[message_id] = reason
