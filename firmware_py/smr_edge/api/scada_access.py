"""Who may use the OPC UA status server: logging in, resuming a session, and revocation.

asyncua checks a password, and little else. It binds a session to a new channel before it has verified the
client, numbers its session tokens in order, and lets any session change any subscription. The classes here
put the checks of OPC UA Part 4 (ActivateSession, and the subscription services) in front of it. They use
its private attributes, since it has no hooks for this; `tests/edge/api/test_scada.py` covers each check.
"""

import secrets
from dataclasses import dataclass, field
from typing import Any

from asyncua import ua
from asyncua.common.utils import ServiceError
from asyncua.crypto.permission_rules import USER_TYPES, SimpleRoleRuleset, User, UserRole
from asyncua.server.binary_server_asyncio import OPCUAProtocol
from asyncua.server.internal_server import InternalServer
from asyncua.server.uaprocessor import UaProcessor
from asyncua.server.user_managers import UserManager
from asyncua.ua.ua_binary import struct_from_binary

from smr_edge.api.tokens import Tokens

_SESSION_TOKEN_BYTES = 32


def _request_type(service: str) -> ua.NodeId:
    return ua.NodeId(getattr(ua.ObjectIds, f"{service}Request_Encoding_DefaultBinary"))


_CREATE_SESSION = _request_type("CreateSession")
_ACTIVATE_SESSION = _request_type("ActivateSession")
_CHANGING = {_request_type("Write"), _request_type("Call")}
# The library serves these two without a session, so anybody could add servers to our discovery answers.
_REGISTERING = {_request_type("RegisterServer"), _request_type("RegisterServer2")}
# The services that name subscriptions, with the type of their parameters.
_ON_SUBSCRIPTIONS = {
    _request_type(service): getattr(ua, f"{service}Parameters")
    for service in (
        "CreateMonitoredItems",
        "DeleteMonitoredItems",
        "DeleteSubscriptions",
        "ModifyMonitoredItems",
        "ModifySubscription",
        "Republish",
        "SetMonitoringMode",
        "SetPublishingMode",
        "TransferSubscriptions",
    )
}


class ReadOnlyRules(SimpleRoleRuleset):
    """Lets a user who has logged in browse, read and subscribe. Without `admitted` it allows nothing."""

    def __init__(self, admitted: bool) -> None:
        self._allowed = {ua.NodeId(kind) for kind in USER_TYPES} - _CHANGING if admitted else set()

    def check_validity(self, user: User, action_type_id: ua.NodeId, body: object) -> bool:
        return user.role == UserRole.User and action_type_id in self._allowed


@dataclass
class _TokenUser(User):
    token: str | None = field(default=None, repr=False)  # the library logs its users


def _token_of(session: Any) -> str | None:
    """The token that a session logged in with. None if it is anonymous or has not logged in."""
    return session.user.token if isinstance(session.user, _TokenUser) else None


class _TokenLogin(UserManager):
    """Takes a token as the password. Without `tokens` it admits everybody."""

    def __init__(self, tokens: Tokens | None) -> None:
        self._tokens = tokens

    def get_user(
        self,
        iserver: object,
        username: str | None = None,
        password: str | None = None,
        certificate: Any = None,
    ) -> User | None:
        if self._tokens is None:
            return User(UserRole.User, username)
        if password is None or self._tokens.holder_of(password) is None:
            return None
        return _TokenUser(UserRole.User, username, password)


class SessionServer(InternalServer):
    """The server's sessions and connections. `tokens` is None where clients are anonymous."""

    def __init__(self, tokens: Tokens | None) -> None:
        super().__init__(user_manager=_TokenLogin(tokens))
        self.tokens = tokens
        self.connections: list[CheckedConnection] = []

    def create_session(self, *args: Any, **kwargs: Any) -> Any:
        """A session with a token that nobody can guess."""
        session = super().create_session(*args, **kwargs)
        if session.external:
            self.unregister_external_session(session)
            session.auth_token = ua.NodeId(secrets.token_bytes(_SESSION_TOKEN_BYTES))
            self.register_external_session(session)
        return session

    def sessions(self) -> list[Any]:
        """The clients' open sessions, also those that wait for their client to connect again."""
        return list(self._external_sessions.values())

    async def end_revoked(self) -> None:
        """Close every connection and session that logged in with a token which is no longer in force."""
        for connection in list(self.connections):
            if any(map(self._is_revoked, connection.processor.tokens_used)):
                connection.transport.abort()
        for session in self.sessions():
            if self._is_revoked(_token_of(session)):
                await session.close_session(delete_subs=True)

    def _is_revoked(self, token: str | None) -> bool:
        return token is not None and self.tokens is not None and self.tokens.holder_of(token) is None


class _CheckedProcessor(UaProcessor):
    """Handles one channel's requests. It checks each before the library acts on it."""

    session: Any

    def __init__(self, server: SessionServer, transport: Any, limits: Any) -> None:
        super().__init__(server, transport, limits)
        # A subscription may still publish on this channel after its session has been replaced.
        self.tokens_used: set[str | None] = set()
        # The library lets anyone open a plain channel for discovery, and checks no permission on it.
        self._connection.security_policy.permissions = ReadOnlyRules(admitted=False)

    async def _process_message(self, typeid: ua.NodeId, requesthdr: Any, seqhdr: Any, body: Any) -> Any:
        if typeid in _REGISTERING:
            raise ServiceError(ua.StatusCodes.BadUserAccessDenied)
        if typeid == _CREATE_SESSION:
            await self._drop_unused_session()
        elif typeid == _ACTIVATE_SESSION:
            self._check_activation(requesthdr.AuthenticationToken, body)
        elif typeid in _ON_SUBSCRIPTIONS and self.session is not None:
            self._check_subscriptions(struct_from_binary(_ON_SUBSCRIPTIONS[typeid], body.copy()))

        stays_open = await super()._process_message(typeid, requesthdr, seqhdr, body)

        if typeid == _ACTIVATE_SESSION:
            self.session.client_certificate = self._connection.security_policy.peer_certificate
            self.tokens_used.add(_token_of(self.session))
            self._close_earlier_channels()
        return stays_open

    async def _drop_unused_session(self) -> None:
        """Close a session that was never activated. The library would keep it for ever once replaced."""
        if self.session is not None and not self.session.is_activated():
            await self.close()

    def _check_activation(self, session_token: ua.NodeId, body: Any) -> None:
        """Raise unless this channel may activate its own session, or resume one from another channel."""
        policy = self._connection.security_policy
        needs_login = self.iserver.tokens is not None
        if needs_login and policy.Mode != ua.MessageSecurityMode.SignAndEncrypt:
            raise ServiceError(ua.StatusCodes.BadSecurityModeRejected)
        if self.session is not None:
            return

        # Only the same application, logged in with the same token, may resume a session.
        session = self.iserver.lookup_external_session(session_token)
        if session is None or not session.is_activated():
            raise ServiceError(ua.StatusCodes.BadSessionIdInvalid)
        if session.client_certificate != policy.peer_certificate:
            raise ServiceError(ua.StatusCodes.BadSecurityChecksFailed)
        request = struct_from_binary(ua.ActivateSessionParameters, body.copy())
        if not isinstance(request.UserIdentityToken, self.iserver.supported_tokens):
            raise ServiceError(ua.StatusCodes.BadIdentityTokenRejected)
        if needs_login and not self._proves_identity(session, request):
            raise ServiceError(ua.StatusCodes.BadUserAccessDenied)

    def _proves_identity(self, session: Any, request: Any) -> bool:
        """Whether the request is signed for the session's latest nonce, and holds the session's token."""
        policy = self._connection.security_policy
        try:
            signed = policy.host_certificate + session.nonce
            policy.asymmetric_cryptography.verify(signed, request.ClientSignature.Signature)
            _, password = self.iserver.decrypt_user_token(session, request.UserIdentityToken)
        except Exception:  # whatever a malformed signature or password raises, it proves nothing
            return False
        return self.iserver.tokens.holder_of(password or "") is not None and password == _token_of(session)

    def _close_earlier_channels(self) -> None:
        """A session has one channel. The end of an earlier one must not end the session."""
        for connection in list(self.iserver.connections):
            if connection.processor is not self and connection.processor.session is self.session:
                connection.processor.session = None
                connection.transport.abort()

    def _check_subscriptions(self, request: Any) -> None:
        """Raise if the request names a subscription of a session that logged in with another token."""
        named = request.SubscriptionIds if hasattr(request, "SubscriptionIds") else [request.SubscriptionId]
        own_token = _token_of(self.session)
        others = {
            session.session_id for session in self.iserver.sessions() if _token_of(session) != own_token
        }
        subscriptions = self.iserver.subscription_service.subscriptions
        for number in named or ():
            if number in subscriptions and subscriptions[number].session_id in others:
                raise ServiceError(ua.StatusCodes.BadSubscriptionIdInvalid)


class CheckedConnection(OPCUAProtocol):
    """One client's connection, with the checks of this module."""

    processor: Any

    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        if self.processor is not None:  # it is None when the server is full
            self.processor = _CheckedProcessor(self.iserver, transport, self.limits)
            self.processor.set_policies(self.policies)
