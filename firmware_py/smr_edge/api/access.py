"""Access control for the HTTP API: tokens, roles, origins, sizes and rates. Every request passes here."""

import asyncio
import logging
import secrets
import time
from collections.abc import Hashable
from typing import Literal, NamedTuple, TypeVar

from aiohttp import web
from aiohttp.typedefs import Handler
from pydantic import BaseModel, ValidationError

from smr_edge.api.status import encoded
from smr_edge.api.tokens import Holder, Tokens
from smr_edge.config.api import ApiConfig, is_loopback
from smr_edge.config.schema import first_problem
from smr_edge.core.errors import InputError, OperationError

Need = Literal["nothing", "reading", "token", "operator", "engineer"]
Body = TypeVar("Body", bound=BaseModel)

MOST_BODY_BYTES = 4096
TICKET_LIFE_S = 600.0
_BODY_WAIT_S = 5.0
_MOST_TICKETS = 32  # unused ones; beyond that the oldest expires
_MOST_BUCKETS = 1024  # clients whose rate is tracked; beyond that the least recent is forgotten
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": (
        "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "Server": "smr-edge",
    "X-Content-Type-Options": "nosniff",
}

log = logging.getLogger(__name__)


class ApiRoute(NamedTuple):
    """One path of the HTTP API, and what a client needs in order to use it."""

    method: str
    path: str
    need: Need
    handler: Handler
    most_bytes: int = MOST_BODY_BYTES


class Refusal(Exception):
    """A request is refused with this HTTP status."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


def answer(content: object, status: int = 200) -> web.Response:
    """A JSON response. Bytes are taken to be JSON already."""
    body = content if isinstance(content, bytes) else encoded(content)
    return web.Response(body=body, status=status, content_type="application/json")


async def bytes_of(request: web.Request, most_bytes: int, wait_s: float) -> bytes:
    """The request's body, if it is small enough and arrives in time."""
    try:
        async with asyncio.timeout(wait_s):
            return await request.clone(client_max_size=most_bytes).read()
    except (TimeoutError, ConnectionError, web.RequestPayloadError):
        raise Refusal(408, "the body did not arrive whole") from None


async def body_of(request: web.Request, schema: type[Body], most_bytes: int = MOST_BODY_BYTES) -> Body:
    """The request's JSON body, validated by the schema."""
    try:
        return schema.model_validate_json(await bytes_of(request, most_bytes, _BODY_WAIT_S) or b"{}")
    except ValidationError as error:
        raise InputError(first_problem(error, "body")) from None


def query_of(request: web.Request, schema: type[Body]) -> Body:
    """The request's query parameters, validated by the schema."""
    try:
        return schema.model_validate(dict(request.query))
    except ValidationError as error:
        raise InputError(first_problem(error, "query")) from None


class Rate:
    """A rate limit for each key, as a leaky bucket: `burst` requests at once, and then `per_s` a second."""

    def __init__(self, per_s: float, burst: int) -> None:
        self._per_s, self._burst = per_s, burst
        self._empty_at_s: dict[Hashable, float] = {}

    def allows(self, key: Hashable) -> bool:
        """Count one request, and say whether it is within the limit."""
        now_s = time.monotonic()
        empty_at_s = max(self._empty_at_s.pop(key, now_s), now_s)
        allowed = (empty_at_s - now_s) * self._per_s <= self._burst - 1
        self._empty_at_s[key] = empty_at_s + (1 / self._per_s if allowed else 0.0)
        if len(self._empty_at_s) > _MOST_BUCKETS:
            del self._empty_at_s[next(iter(self._empty_at_s))]
        return allowed

    def check(self, key: Hashable) -> None:
        """Count one request, and refuse it if it is over the limit."""
        if not self.allows(key):
            raise Refusal(429, f"more than {self._per_s:g} such requests a second")


class AccessControl:
    """Checks each HTTP request's token, origin, size and rate before its handler runs."""

    def __init__(self, config: ApiConfig, tokens: Tokens) -> None:
        self._open_to_read = config.open_to_read
        self._tokens = tokens
        self._tickets: dict[str, tuple[str, float]] = {}
        # Clients without a token are counted apart, and so cannot use up an operator's share.
        self._requests = Rate(per_s=500, burst=1000)
        self._commands = Rate(per_s=5, burst=30)
        self._logged_refusals = Rate(per_s=0.1, burst=10)

    def holder(self, request: web.Request) -> Holder | None:
        return self._tokens.holder_of(_bearer(request))

    def sender(self, request: web.Request) -> str:
        """The request's token holder and address, as the journal records them."""
        holder = self.holder(request)
        if holder is None:
            raise Refusal(401, "this token has been revoked")
        return f"{holder.name} at {request.remote}"

    def issue_ticket(self, request: web.Request) -> str:
        """A ticket that a browser exchanges for the request's token.

        It may be left in a browser's history or a process list, so it works once, and not for long.
        """
        ticket = secrets.token_urlsafe(24)
        self._tickets[ticket] = (_bearer(request), time.monotonic() + TICKET_LIFE_S)
        if len(self._tickets) > _MOST_TICKETS:
            del self._tickets[next(iter(self._tickets))]
        return ticket

    def redeem(self, ticket: str) -> str:
        """Use up a ticket, and return the token that it stands for."""
        token, expiry_s = self._tickets.pop(ticket, ("", 0.0))
        if time.monotonic() >= expiry_s:
            raise Refusal(401, "this link has been used or has expired; `smr console` makes another")
        return token

    async def respond(self, request: web.Request, route: ApiRoute) -> web.StreamResponse:
        """Run the route's handler if the request is allowed. A refusal or an error becomes a JSON answer."""
        response: web.StreamResponse
        try:
            self._admit(request, route.need, route.most_bytes)
            response = await route.handler(request)
        except Refusal as refusal:
            response = self._refuse(request, refusal)
        except (InputError, OperationError) as error:
            response = answer({"error": str(error)}, 400 if isinstance(error, InputError) else 409)
        except web.HTTPClientError as error:
            response = answer({"error": error.text}, error.status)
        response.headers.update(_HEADERS)
        return response

    def _admit(self, request: web.Request, need: Need, most_bytes: int) -> None:
        """Raise a Refusal unless the request is within the limits and its token has the needed role."""
        holder = self.holder(request)
        self._requests.check((holder, request.remote))
        self._check_site(request, need, holder)
        if (request.content_length or 0) > most_bytes:
            raise Refusal(413, f"this body may hold at most {most_bytes} bytes")
        if need == "nothing" or (need == "reading" and self._open_to_read):
            return
        if holder is None:
            known = "this token is not one of this controller's" if _bearer(request) else "a token is needed"
            raise Refusal(401, f"{known}; they are the *.token files in its state folder")
        if need == "operator" and not holder.may_act_as("operator"):
            raise Refusal(403, "a viewer's token cannot command")
        if need == "engineer" and not holder.may_act_as("engineer"):
            raise Refusal(
                403, "this needs an engineer's token: `smr token add NAME --role engineer` makes one"
            )
        if need != "reading":
            self._commands.check(holder)

    def _check_site(self, request: web.Request, need: Need, holder: Holder | None) -> None:
        """Refuse a request that another web site has made a browser send."""
        headers = request.headers
        host = headers.get("Host", "localhost").lower()
        # Another site can point its own name at loopback, and would then share an origin with us.
        name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
        if self._open_to_read and holder is None and not is_loopback(name):
            raise Refusal(403, "without a token, only localhost is served")
        followed_link = need == "nothing" and headers.get("Sec-Fetch-Dest") == "document"
        from_other_site = headers.get("Sec-Fetch-Site", "none") not in ("none", "same-origin")
        origin_host = headers.get("Origin", f"//{host}").lower().partition("//")[2]
        if (from_other_site and not followed_link) or origin_host != host:
            raise Refusal(403, "a page from another site may not use this console")

    def _refuse(self, request: web.Request, refusal: Refusal) -> web.Response:
        if request.method == "POST" and self._logged_refusals.allows(None):
            log.warning("refused %.80s from %s: %s", request.path, request.remote, refusal)
        response = answer({"error": str(refusal)}, refusal.status)
        if refusal.status == 401:
            response.headers["WWW-Authenticate"] = "Bearer"
        elif refusal.status == 429:
            response.headers["Retry-After"] = "1"
        return response


def _bearer(request: web.Request) -> str:
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else ""
