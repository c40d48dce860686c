"""A TCP relay on loopback that can be cut, to part two programs that are both still running."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from typing import Literal, Self

Cut = Literal["silent", "reset"]  # as by a pulled cable, or by a firewall that rejects


class Relay:
    """Passes each connection on to the loopback port that `target_port` gives then. Use `async with`."""

    def __init__(self, target_port: Callable[[], int | None]) -> None:
        self._target_port = target_port
        self._open = asyncio.Event()
        self._open.set()
        self._rejecting = False
        self._connections: set[asyncio.Task[None]] = set()

    async def __aenter__(self) -> Self:
        self._server = await asyncio.start_server(self._accept, "127.0.0.1", 0)
        self.port: int = self._server.sockets[0].getsockname()[1]
        return self

    async def __aexit__(self, *_: object) -> None:
        self._server.close()
        self.cut("reset")
        await asyncio.gather(*self._connections, return_exceptions=True)

    def cut(self, how: Cut) -> None:
        """A silent cut holds the bytes back and delivers them late, as TCP does when a cable returns."""
        self._open.clear()
        self._rejecting = how == "reset"
        for connection in self._connections if self._rejecting else ():
            connection.cancel()

    def mend(self) -> None:
        self._rejecting = False
        self._open.set()

    def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        connection = asyncio.create_task(self._relay(reader, writer))
        self._connections.add(connection)
        connection.add_done_callback(self._connections.discard)
        connection.add_done_callback(lambda _: writer.close())

    async def _relay(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        if self._rejecting or (port := self._target_port()) is None:
            return
        with suppress(OSError):
            far_reader, far_writer = await asyncio.open_connection("127.0.0.1", port)
            try:
                await asyncio.gather(self._copy(reader, far_writer), self._copy(far_reader, writer))
            finally:
                far_writer.close()

    async def _copy(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(OSError):
            while data := await reader.read(2**16):
                await self._open.wait()
                writer.write(data)
        await self._open.wait()
        writer.close()
