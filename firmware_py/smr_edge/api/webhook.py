"""Tells one configured URL of everything that will need a person, in order and with retries."""

import asyncio
import logging
import os
import re
import uuid
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path

import aiohttp

from smr_edge.api.client import trusting
from smr_edge.api.outbox import Message, Outbox
from smr_edge.config.api import Webhook
from smr_edge.config.controller import Config
from smr_edge.core.decision import Decision, Event
from smr_edge.core.errors import InputError
from smr_edge.runtime.scan import Runtime

_ATTEMPT_S = 10.0
_FIRST_RETRY_S = 0.5
_LONGEST_RETRY_S = 300.0
_STOP_WAIT_S = 2.0  # to deliver, and again to store, when the controller stops
_LONGEST_TOKEN = 8000
_LONGEST_REASON = 2000
_WORTH_RETRYING = (408, 425, 429)  # the HTTP statuses for timeout, too early and too many requests
_REPORTED_STATES = ("run_back", "shutdown")
_KINDS_WITH_OWN_TOPIC = ("trip", "accident")

log = logging.getLogger(__name__)


def message_for(event: Event, decision: Decision, config: Config) -> Message | None:
    """What to send about an event; None if nobody off site needs to hear of it."""
    if event.kind == "state" and event.subject in _REPORTED_STATES:
        topic, priority, consequence = event.subject, "high", event.subject
    elif event.kind == "alarm":
        kind, _, subject = event.subject.partition(":")
        rule = config.supervision.rule(kind, subject)
        priority, consequence = event.priority or rule.priority, event.consequence or rule.consequence
        if priority == "low" and consequence == "warn":
            return None
        topic = kind if kind in _KINDS_WITH_OWN_TOPIC else "alarm"
    else:
        return None
    return {
        "version": 1,
        "id": str(uuid.uuid4()),
        "time": datetime.now(UTC).isoformat(timespec="seconds"),
        "plant": config.plant.name,
        "event": topic,
        "subject": event.subject,
        "reason": event.message[:_LONGEST_REASON],
        "priority": priority,
        "consequence": consequence,
        "cause": event.cause,
        "advised": event.advised,
        "authority": decision.authority,
        "cycle": decision.cycle,
        "time_s": decision.time_s,
    }


def receivers_token(path: Path) -> str:
    """Read the webhook's token. The receiver chose it, so it may be far longer or shorter than ours."""
    with path.open("rb") as file:
        token = file.read(2 * _LONGEST_TOKEN).strip()
    if not re.fullmatch(rb"[\x21-\x7e]+", token) or len(token) > _LONGEST_TOKEN:
        raise InputError(f"{path}: does not hold a token, one word of up to {_LONGEST_TOKEN} characters")
    return token.decode()


def _outbox_folders(state_dir: Path) -> list[Path]:
    """The folders that keep a copy of the undelivered messages.

    systemd's folder under /run is in memory. It outlasts the process even when the disk cannot be written.
    """
    in_memory = os.environ.get("RUNTIME_DIRECTORY")
    return [Path(in_memory), state_dir] if in_memory else [state_dir]


class _Notifier:
    """Takes messages from the scan. One task stores them and another delivers them, independently."""

    def __init__(self, webhook: Webhook, config: Config, state_dir: Path) -> None:
        self._url, self._config = webhook.url, config
        token = receivers_token(webhook.token_file) if webhook.token_file else None
        self._headers = {"Authorization": f"Bearer {token}"} if token else {}
        self._tls = trusting(webhook.ca_file) if webhook.url.lower().startswith("https") else True
        self._outbox = Outbox(_outbox_folders(state_dir))
        self._loop = asyncio.get_running_loop()
        self._arrived, self._changed = asyncio.Event(), asyncio.Event()
        self.all_delivered, self.all_stored = asyncio.Event(), asyncio.Event()
        self._note_change()  # the first write takes the file's space

    def notice(self, decision: Decision) -> None:
        """Called by the scan, on its thread."""
        for event in decision.events:
            if message := message_for(event, decision, self._config):
                self._loop.call_soon_threadsafe(self._queue, message)

    def _queue(self, message: Message) -> None:
        self._outbox.add(message)
        self.all_delivered.clear()
        self._arrived.set()
        self._note_change()

    def _note_change(self) -> None:
        self.all_stored.clear()
        self._changed.set()

    async def keep_stored(self) -> None:
        while True:
            await self._changed.wait()
            self._changed.clear()
            await asyncio.to_thread(self._outbox.store, self._outbox.encoded())
            if not self._changed.is_set():
                self.all_stored.set()

    async def keep_delivering(self) -> None:
        timeout = aiohttp.ClientTimeout(total=_ATTEMPT_S)
        async with aiohttp.ClientSession(timeout=timeout, headers=self._headers, trust_env=False) as session:
            while True:
                while not self._outbox.messages:
                    self.all_delivered.set()
                    self._arrived.clear()
                    await self._arrived.wait()
                message = self._outbox.messages[0]
                await self._deliver(session, message)
                self._outbox.remove(message)
                self._note_change()

    async def _deliver(self, session: aiohttp.ClientSession, message: Message) -> None:
        pause_s = _FIRST_RETRY_S
        while trouble := await self._attempt(session, message):
            if pause_s == _FIRST_RETRY_S:
                log.warning("the webhook %s; trying again until it takes the message", trouble)
            await asyncio.sleep(pause_s)
            pause_s = min(2 * pause_s, _LONGEST_RETRY_S)

    async def _attempt(self, session: aiohttp.ClientSession, message: Message) -> str | None:
        """Post once, and return why another attempt is needed. The URL is a secret, so it is not named."""
        try:
            async with session.post(
                self._url, json=message, allow_redirects=False, ssl=self._tls
            ) as response:
                status = response.status
        except (aiohttp.ClientError, OSError, ValueError) as error:
            return f"did not answer ({type(error).__name__})"
        if status >= 500 or status in _WORTH_RETRYING:
            return f"answered {status}"
        if status >= 300:
            log.error("the webhook answered %d to a %s, which is not sent again", status, message["event"])
        return None


@asynccontextmanager
async def notifying(runtime: Runtime, webhook: Webhook) -> AsyncIterator[None]:
    """Send the runtime's messages, first those that an earlier run could not deliver."""
    session = runtime.session
    notifier = _Notifier(webhook, session.controller.config, session.journal.folder)
    tasks = [asyncio.create_task(job) for job in (notifier.keep_stored(), notifier.keep_delivering())]
    runtime.listeners.append(notifier.notice)
    try:
        yield
    finally:
        runtime.listeners.remove(notifier.notice)
        for finished in (notifier.all_delivered, notifier.all_stored):
            with suppress(TimeoutError):
                await asyncio.wait_for(finished.wait(), _STOP_WAIT_S)
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)
