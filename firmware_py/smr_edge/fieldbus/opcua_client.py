"""Opening and closing a session on an OPC UA server, without leaving it behind, and its reads and writes."""

import asyncio
import logging
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from asyncua import Client, ua
from asyncua.common.utils import Buffer
from asyncua.ua.ua_binary import (
    Primitives,
    from_binary,
    nodeid_from_binary,
    struct_from_binary,
    struct_to_binary,
)

from smr_edge.config.fieldbus import Device
from smr_edge.fieldbus.security import Credentials
from smr_edge.fieldbus.session import TIMEOUT_S, LinkError, reset

_CONNECT_TIMEOUT_S = 2.0  # for each step; a PLC's public-key arithmetic is slow
_CLOSE_TIMEOUT_S = 0.3
_SESSION_TIMEOUT_S = 10.0  # a PLC has few sessions, and keeps an abandoned one for this long
_KEEP_ALIVE_S = 4.0

# The link reports an outage once; the library would log a traceback for each attempt.
logging.getLogger("asyncua").setLevel(logging.CRITICAL + 1)


class EncodedQuery(bytes):
    """The parameters of a read in their binary form, which the library sends as they are."""

    pack = bytes


# The library finds a field's encoder by the name of its type.
Primitives.EncodedQuery = EncodedQuery


@dataclass
class _EncodedReadRequest:
    """Has the fields of `ua.ReadRequest`."""

    TypeId: ua.NodeId = field(default=ua.ReadRequest().TypeId)
    RequestHeader: ua.RequestHeader = field(default_factory=ua.RequestHeader)
    Parameters: EncodedQuery = field(default_factory=EncodedQuery)


class Query:
    """A read of one attribute of some nodes. It is encoded once, however often it is sent."""

    def __init__(
        self,
        nodes: Sequence[ua.NodeId],
        attribute: ua.AttributeIds = ua.AttributeIds.Value,
        index_range: str | None = None,
    ) -> None:
        items = [ua.ReadValueId(NodeId=node, AttributeId=attribute, IndexRange=index_range) for node in nodes]
        parameters = ua.ReadParameters(TimestampsToReturn=ua.TimestampsToReturn.Neither, NodesToRead=items)
        self.count = len(items)
        self.request = _EncodedReadRequest(Parameters=EncodedQuery(struct_to_binary(parameters)))

    def decode(self, results: bytes) -> list[ua.DataValue]:
        """One result for each node."""
        decoded = from_binary(list[ua.DataValue], Buffer(results)) or []
        if len(decoded) != self.count:
            raise LinkError(f"{len(decoded)} results came for {self.count} nodes")
        return decoded


class DeviceClient(Client):
    """asyncua's client for one device and one session. It never reconnects by itself."""

    def __init__(self, device: Device) -> None:
        self._reply_timeout_s = device.timeout_s or TIMEOUT_S
        super().__init__(device.url, max(self._reply_timeout_s, _CONNECT_TIMEOUT_S), _KEEP_ALIVE_S)
        self.name = self.description = "smr-edge"
        self.session_timeout = round(1000 * _SESSION_TIMEOUT_S)
        self._security = device.security

    async def log_in(self, credentials: Credentials | None) -> None:
        """Connect and activate a session. Call `log_out` afterwards, whether this succeeds or not."""
        if credentials:
            await credentials.apply(self)
        try:
            await self.connect()
        except (ua.UaError, ConnectionError) as error:
            # A server says little about a handshake that it cannot decrypt or does not trust.
            if self._security is None or isinstance(error, ConnectionRefusedError):
                raise
            cause = ua.StatusCode(error.code).name if isinstance(error, ua.UaStatusCodeError) else str(error)
            raise LinkError(
                f"no secure session ({cause}); check the credentials, "
                f"that {self._security.server_certificate.name} is the server's certificate, "
                f"and that the server trusts {self._security.certificate.name}"
            ) from None

    async def log_out(self, discard_unsent: bool) -> None:
        """Close the session and the connection. `discard_unsent` keeps an old write from arriving later."""
        try:
            await self._close_session_briefly()
        finally:
            protocol = self.uaclient.protocol
            if discard_unsent and protocol and protocol.transport:
                reset(protocol.transport)
                await asyncio.sleep(0)  # lets the library see that the connection has gone
            with suppress(Exception):
                await self.disconnect()

    async def send_query(self, query: Query) -> bytes:
        """The query's results, still encoded."""
        return await self._call(query.request)

    async def write_items(self, items: list[ua.WriteValue]) -> list[ua.StatusCode]:
        """One status for each item."""
        results = await self._call(ua.WriteRequest(Parameters=ua.WriteParameters(items)))
        return from_binary(list[ua.StatusCode], Buffer(results))

    async def _call(self, request: object) -> bytes:
        """Send a request and return what follows its reply's header.

        The library's own `read` and `write` take no timeout, and decode the whole reply.
        """
        if (protocol := self.uaclient.protocol) is None:
            raise ConnectionResetError("the connection was closed")
        reply = await protocol.send_request(request, self._reply_timeout_s)
        nodeid_from_binary(reply)  # the reply's type
        struct_from_binary(ua.ResponseHeader, reply).ServiceResult.check()
        return bytes(reply)

    async def send_hello(self) -> None:
        # The library would wait out its timeout for a peer that accepted and hung up at once.
        if self.uaclient.protocol.transport is None:
            raise ConnectionResetError("the connection was closed")
        await super().send_hello()

    async def create_session(self) -> ua.CreateSessionResult:
        # The library leaves the session open when it rejects the server's answer, such as its certificate.
        try:
            return await super().create_session()
        except Exception:
            await self._close_session_briefly()
            raise

    async def _close_session_briefly(self) -> None:
        # A slow server still finds the request when it catches up, so there is no need to wait for long.
        with suppress(Exception):
            async with asyncio.timeout(_CLOSE_TIMEOUT_S):
                await self.close_session()
