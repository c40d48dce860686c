"""The connection between the boxes of a pair: a WebSocket that carries messages both ways.

A box with a `peer` in its configuration dials it, and every box answers. If both dial there are two
connections, and either is enough.
"""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from functools import partial
from typing import Literal
from urllib.parse import urlsplit

import aiohttp
from aiohttp import web
from pydantic import ConfigDict

from smr_edge.api.access import AccessControl, ApiRoute, query_of
from smr_edge.api.client import trusting
from smr_edge.api.listener import Listener
from smr_edge.api.tokens import read_token
from smr_edge.config.api import Port
from smr_edge.config.peer import PeerConfig
from smr_edge.config.schema import Schema
from smr_edge.core.errors import InputError
from smr_edge.runtime.peer_exchange import SILENT, PeerExchange

_PATH = "/api/peer"
_MOST_MESSAGE_BYTES = 4 * 2**20
_REDIAL_S = 0.5
_CLOSE_WAIT_S = 0.5
_LONGEST_CLOSE_REASON = 120  # bytes; the protocol allows 123
_REFUSALS = {
    401: "it does not know the token in the peer's token file",
    403: "the peer's token file holds a viewer's token, and an operator's is needed",
    404: "what answers there is not a controller that can be a peer",
}

Socket = web.WebSocketResponse | aiohttp.ClientWebSocketResponse

log = logging.getLogger(__name__)


async def _keep_sending(socket: Socket, exchange: PeerExchange) -> None:
    """Send the newest message whenever there is one. Those that a slow link has no time for are left out."""
    changed = asyncio.Event()
    wake = partial(asyncio.get_running_loop().call_soon_threadsafe, changed.set)
    exchange.subscribe(wake)
    try:
        with suppress(ConnectionError):
            while await changed.wait():
                changed.clear()
                assert exchange.outgoing is not None
                await socket.send_str(exchange.outgoing.encoded())
    finally:
        exchange.unsubscribe(wake)


async def _converse(socket: Socket, exchange: PeerExchange, take: Callable[[str], None]) -> str:
    """Send, and pass what arrives to `take`, until the connection fails. Returns why it did."""
    sending = asyncio.create_task(_keep_sending(socket, exchange))
    farewell = ""
    try:
        while True:
            message = await socket.receive(exchange.silence_s)
            if message.type is aiohttp.WSMsgType.CLOSE and message.extra:
                return f"it hung up: {message.extra}"
            if message.type is not aiohttp.WSMsgType.TEXT:
                return "the connection has ended"
            take(message.data)
    except TimeoutError:
        return SILENT
    except InputError as error:
        farewell = str(error)
        return farewell
    finally:
        sending.cancel()
        with suppress(TimeoutError, ConnectionError):
            async with asyncio.timeout(_CLOSE_WAIT_S):
                await socket.close(message=farewell.encode("ascii", "replace")[:_LONGEST_CLOSE_REASON])


class _Caller(Schema):
    """Where the box that dials has its own console, which is where the other may have to send people."""

    model_config = ConfigDict(extra="ignore")  # a later release may say more

    scheme: Literal["http", "https"]
    port: Port


def _callers_console(request: web.Request) -> str:
    caller, host = query_of(request, _Caller), str(request.remote)
    return f"{caller.scheme}://{f'[{host}]' if ':' in host else host}:{caller.port}"


def peer_route(exchange: PeerExchange, gate: AccessControl, listener: Listener, dials: bool) -> ApiRoute:
    """The route that the other box dials. It hands this box a state, so it needs an operator's token."""

    async def answer_peer(request: web.Request) -> web.StreamResponse:
        socket = web.WebSocketResponse(max_msg_size=_MOST_MESSAGE_BYTES, compress=False)
        descriptor = request.get_extra_info("socket").fileno()
        address = _callers_console(request)
        await socket.prepare(request)

        def take(text: str) -> None:
            if gate.holder(request) is None:
                raise InputError("the token has been revoked")
            listener.touch(descriptor)
            exchange.receive(text, address)

        failure = await _converse(socket, exchange, take)
        if not dials:  # otherwise the attempts to dial tell more
            exchange.failure = failure
        return socket

    return ApiRoute("GET", _PATH, "operator", answer_peer)


def check_peer_files(config: PeerConfig) -> None:
    """Raise an InputError or an OSError if the token or the certificate to trust cannot be used."""
    read_token(config.token_file)
    if config.ca_file:
        trusting(config.ca_file)


class _Dialler:
    """Calls the peer, again and again, and notes why each connection ended."""

    def __init__(self, exchange: PeerExchange, config: PeerConfig, own_url: str) -> None:
        self._exchange, self._config = exchange, config
        own = urlsplit(own_url)
        self._caller = {"scheme": own.scheme, "port": str(own.port)}
        check_peer_files(config)
        self._tls = trusting(config.ca_file) if config.url.lower().startswith("https") else True

    async def keep_dialling(self) -> None:
        logged = None
        async with aiohttp.ClientSession(trust_env=False, middlewares=(_without_redirects,)) as session:
            while True:
                failure = self._exchange.failure = await self._call(session)
                if failure != logged:
                    log.warning("the other box, at %s: %s", self._config.url, failure)
                logged = failure
                await asyncio.sleep(_REDIAL_S)

    async def _call(self, session: aiohttp.ClientSession) -> str:
        """Connect, and converse for as long as that works. Returns why it ended."""
        exchange, url = self._exchange, self._config.url
        try:
            token = await asyncio.to_thread(read_token, self._config.token_file)  # it may have been replaced
        except (OSError, InputError) as error:
            return f"the token for it cannot be read: {error}"
        try:
            async with asyncio.timeout(exchange.silence_s):
                socket = await session.ws_connect(
                    url.rstrip("/") + _PATH,
                    params=self._caller,
                    headers={"Authorization": f"Bearer {token}"},
                    ssl=self._tls,
                    max_msg_size=_MOST_MESSAGE_BYTES,
                )
        except aiohttp.WSServerHandshakeError as error:
            return _REFUSALS.get(error.status, f"it answers with the status {error.status}")
        except aiohttp.ClientConnectorCertificateError:
            return "its certificate is not trusted; check the host's name, and the peer's CA file"
        except (aiohttp.ClientError, OSError, ValueError):
            return "it does not answer"
        return await _converse(socket, exchange, partial(exchange.receive, address=url))


async def _without_redirects(
    request: aiohttp.ClientRequest, handler: aiohttp.ClientHandlerType
) -> aiohttp.ClientResponse:
    """`ws_connect` would follow a redirect, to a host that nobody has configured."""
    response = await handler(request)
    if 300 <= response.status < 400:
        response.close()
        raise aiohttp.WSServerHandshakeError(response.request_info, (), status=response.status)
    return response


@asynccontextmanager
async def dialling(exchange: PeerExchange, config: PeerConfig, own_url: str) -> AsyncIterator[None]:
    """Keep a connection to the configured peer open."""
    task = asyncio.create_task(_Dialler(exchange, config, own_url).keep_dialling())
    try:
        yield
    finally:
        task.cancel()
        await asyncio.wait([task])
