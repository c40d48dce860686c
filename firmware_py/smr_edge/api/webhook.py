"""Tells one configured URL of run-backs, shutdowns, trips and accidents, in order and with retries."""

import asyncio
import logging
import re
import uuid
from collections import deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path

import aiohttp

from smr_edge.api.client import trusting
from smr_edge.config.api import Webhook
from smr_edge.core.decision import Decision, Event
from smr_edge.core.errors import InputError
from smr_edge.runtime.scan import Runtime

_MOST_WAITING = 100  # the oldest gives way
_ATTEMPT_S = 10.0
_FIRST_RETRY_S = 0.5
_LONGEST_RETRY_S = 300.0
_LAST_CHANCE_S = 2.0
_LONGEST_TOKEN = 8000
_WORTH_RETRYING = (408, 425, 429)

log = logging.getLogger(__name__)


def _topic(event: Event) -> str | None:
    if event.kind == "state" and event.subject in ("run_back", "shutdown"):
        return event.subject
    kind = event.subject.partition(":")[0]
    return kind if event.kind == "alarm" and kind in ("trip", "accident") else None


def receivers_token(path: Path) -> str:
    """The receiver chose it, so it may be far longer or shorter than one of ours."""
    with path.open("rb") as file:
        token = file.read(2 * _LONGEST_TOKEN).strip()
    if not re.fullmatch(rb"[\x21-\x7e]+", token) or len(token) > _LONGEST_TOKEN:
        raise InputError(f"{path}: does not hold a token, one word of up to {_LONGEST_TOKEN} characters")
    return token.decode()


class _Notifier:
    def __init__(self, config: Webhook, plant: str) -> None:
        self._url, self._plant = config.url, plant
        token = receivers_token(config.token_file) if config.token_file else None
        self._headers = {"Authorization": f"Bearer {token}"} if token else {}
        self._tls = trusting(config.ca_file) if config.url.lower().startswith("https") else True
        self._waiting: deque[dict[str, object]] = deque(maxlen=_MOST_WAITING)
        self._loop = asyncio.get_running_loop()
        self._arrived, self.idle = asyncio.Event(), asyncio.Event()

    def notice(self, decision: Decision) -> None:
        """Called by the scan."""
        for event in decision.events:
            if topic := _topic(event):
                message = {
                    "version": 1,
                    "id": str(uuid.uuid4()),
                    "time": datetime.now(UTC).isoformat(timespec="seconds"),
                    "plant": self._plant,
                    "event": topic,
                    "subject": event.subject,
                    "reason": event.message,
                    "authority": decision.authority,
                    "cycle": decision.cycle,
                    "time_s": decision.time_s,
                }
                self._loop.call_soon_threadsafe(self._queue, message)

    def _queue(self, message: dict[str, object]) -> None:
        self._waiting.append(message)
        self.idle.clear()
        self._arrived.set()

    async def deliver(self) -> None:
        timeout = aiohttp.ClientTimeout(total=_ATTEMPT_S)
        async with aiohttp.ClientSession(timeout=timeout, headers=self._headers, trust_env=False) as session:
            while True:
                while not self._waiting:
                    self.idle.set()
                    self._arrived.clear()
                    await self._arrived.wait()
                message, pause_s = self._waiting.popleft(), _FIRST_RETRY_S
                while trouble := await self._attempt(session, message):
                    if pause_s == _FIRST_RETRY_S:
                        log.warning("the webhook %s; trying again until it takes the message", trouble)
                    await asyncio.sleep(pause_s)
                    pause_s = min(2 * pause_s, _LONGEST_RETRY_S)

    async def _attempt(self, session: aiohttp.ClientSession, message: dict[str, object]) -> str | None:
        """Why another attempt is needed. The URL is often a secret, so no message repeats it."""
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
async def notifying(runtime: Runtime, config: Webhook) -> AsyncIterator[None]:
    notifier = _Notifier(config, runtime.session.controller.config.plant.name)
    task = asyncio.create_task(notifier.deliver())
    runtime.listeners.append(notifier.notice)
    try:
        yield
    finally:
        runtime.listeners.remove(notifier.notice)
        with suppress(TimeoutError):
            await asyncio.wait_for(notifier.idle.wait(), _LAST_CHANCE_S)
        task.cancel()
        await asyncio.wait([task])
