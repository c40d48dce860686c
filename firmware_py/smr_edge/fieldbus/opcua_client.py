"""Opening and closing a session on an OPC UA server, without leaving it behind on the server."""

import asyncio
import logging
from contextlib import suppress

from asyncua import Client, ua

from smr_edge.config.fieldbus import Device
from smr_edge.fieldbus.security import Credentials
from smr_edge.fieldbus.session import TIMEOUT_S, LinkError, reset

_CONNECT_TIMEOUT_S = 2.0  # for each step; a PLC's public-key arithmetic is slow
_CLOSE_TIMEOUT_S = 0.3
_SESSION_TIMEOUT_S = 10.0  # a PLC has few sessions, and keeps an abandoned one for this long
_KEEP_ALIVE_S = 4.0

# The link reports an outage once; the library would log a traceback for each attempt.
logging.getLogger("asyncua").setLevel(logging.CRITICAL + 1)


class DeviceClient(Client):
    """asyncua's client for one device and one session. It never reconnects by itself."""

    def __init__(self, device: Device) -> None:
        super().__init__(device.url, max(device.timeout_s or TIMEOUT_S, _CONNECT_TIMEOUT_S), _KEEP_ALIVE_S)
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
