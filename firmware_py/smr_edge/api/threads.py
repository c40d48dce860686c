"""The interfaces have a thread and an event loop of their own, so that no client holds up the scan's."""

import asyncio
import threading
from collections.abc import AsyncIterator, Awaitable, Callable
from concurrent.futures import Future
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from typing import TypeVar

T = TypeVar("T")

_STOP_WAIT_S = 5.0


@asynccontextmanager
async def on_own_thread(service: AbstractAsyncContextManager[object], name: str) -> AsyncIterator[None]:
    """Keep `service` entered on another thread. What entering it raises is raised here."""
    started: Future[None] = Future()
    stopping: Future[None] = Future()

    async def serve_until_stopped() -> None:
        try:
            async with service:
                started.set_result(None)
                await asyncio.wrap_future(stopping)
        except Exception as error:
            if started.done():
                raise
            started.set_exception(error)

    thread = threading.Thread(target=lambda: asyncio.run(serve_until_stopped()), name=name, daemon=True)
    thread.start()
    try:
        await asyncio.shield(asyncio.wrap_future(started))
        yield
    finally:
        stopping.set_result(None)
        await asyncio.to_thread(thread.join, _STOP_WAIT_S)


class ScanLoop:
    """Lets an interface's thread run work on the scan's event loop, where it cannot interrupt a step."""

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()

    async def run(self, work: Awaitable[T]) -> T:
        """Await `work` on the scan's loop."""

        async def awaited() -> T:
            return await work

        return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(awaited(), self._loop))

    async def call(self, function: Callable[[], T]) -> T:
        """Call `function` on the scan's loop."""

        async def called() -> T:
            return function()

        return await self.run(called())
