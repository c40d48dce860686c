"""The routes that change something, and signing in to use them."""

import asyncio
from typing import Self

from aiohttp import web
from pydantic import Field, model_validator

from smr_edge.api.access import TICKET_LIFE_S, AccessControl, ApiRoute, Refusal, answer, body_of
from smr_edge.api.status import StatusView
from smr_edge.api.threads import ScanLoop
from smr_edge.config.schema import Schema
from smr_edge.core.decision import Action, Mode, Request, ScheduleRow
from smr_edge.runtime.scan import Runtime
from smr_edge.supervision.dispatch.timetable import MOST_ROWS

_REPLY_WAIT_S = 15.0
_MOST_SCHEDULE_BYTES = 2**20


class _Order(Schema):
    action: Action
    subject: str = Field("", max_length=256, pattern=r"^\P{Cc}*$", coerce_numbers_to_str=True)
    mode: Mode | None = None
    duration_s: float = Field(0.0, ge=0, strict=True)

    @model_validator(mode="after")
    def _check_action(self) -> Self:
        if self.action == "model":
            raise ValueError("models are changed through /api/models")
        if self.action == "schedule":
            raise ValueError("a schedule is replaced through /api/schedule")
        if self.action in ("target", "shelve", "bypass", "block", "unblock") and not self.subject:
            raise ValueError(f"{self.action} needs a subject")
        return self


class _Row(Schema):
    unix_s: float
    target: str = Field(max_length=256, pattern=r"^\P{Cc}+$", coerce_numbers_to_str=True)
    mode: Mode | None = None


class _Schedule(Schema):
    rows: list[_Row] = Field(max_length=MOST_ROWS)
    from_now: bool = False


class _Ticket(Schema):
    ticket: str


class Commanding:
    """The handlers that pass an operator's requests to the scan, and those that sign a console in."""

    def __init__(self, runtime: Runtime, scan_loop: ScanLoop, view: StatusView, gate: AccessControl) -> None:
        self._runtime, self._scan_loop, self._view, self._gate = runtime, scan_loop, view, gate

    def routes(self) -> list[ApiRoute]:
        """Each path, with the role that it needs."""
        return [
            ApiRoute("POST", "/api/requests", "operator", self._request),
            ApiRoute("POST", "/api/schedule", "operator", self._schedule, most_bytes=_MOST_SCHEDULE_BYTES),
            ApiRoute("GET", "/api/session", "reading", self._session),
            ApiRoute("POST", "/api/session", "nothing", self._redeem),
            ApiRoute("POST", "/api/tickets", "token", self._ticket),
        ]

    async def _request(self, request: web.Request) -> web.Response:
        order = await body_of(request, _Order)
        sender = self._gate.sender(request)
        return await self._submit(Request(order.action, order.subject, order.mode, order.duration_s, sender))

    async def _schedule(self, request: web.Request) -> web.Response:
        schedule = await body_of(request, _Schedule, _MOST_SCHEDULE_BYTES)
        rows = tuple(ScheduleRow(row.unix_s, row.target, row.mode) for row in schedule.rows)
        sender = self._gate.sender(request)
        return await self._submit(Request("schedule", sender=sender, rows=rows, from_now=schedule.from_now))

    async def _submit(self, asked: Request) -> web.Response:
        runtime = self._runtime
        if runtime.decision and not self._view.scanning:  # it would take effect at some unknown time
            raise Refusal(503, "the scan has stopped, so nothing was requested")
        try:
            async with asyncio.timeout(_REPLY_WAIT_S + runtime.wall_period_s):
                reply = await self._scan_loop.run(runtime.submit(asked))
        except TimeoutError:
            raise Refusal(504, "the scan has not answered; the request may still take effect") from None
        content = {name: value for name, value in reply._asdict().items() if value is not None}
        return answer(content, 200 if reply.accepted else 409)

    async def _session(self, request: web.Request) -> web.Response:
        holder = self._gate.holder(request)
        return answer(holder._asdict() if holder else {"name": None, "role": None})

    async def _ticket(self, request: web.Request) -> web.Response:
        return answer({"ticket": self._gate.issue_ticket(request), "life_s": TICKET_LIFE_S})

    async def _redeem(self, request: web.Request) -> web.Response:
        return answer({"token": self._gate.redeem((await body_of(request, _Ticket)).ticket)})
