"""The routes for changing models in the field."""

from collections.abc import Awaitable

from aiohttp import web
from pydantic import Field

from smr_edge.api.access import AccessControl, ApiRoute, answer, body_of, bytes_of, query_of
from smr_edge.api.threads import ScanLoop
from smr_edge.config.schema import Schema
from smr_edge.runtime.field_models import FieldModels
from smr_edge.runtime.model_store import MOST_BUNDLE_BYTES

_UPLOAD_WAIT_S = 25.0


class _Slot(Schema):
    slot: str | None = Field(None, max_length=200, pattern=r"^[\w.]+$")


class _Force(Schema):
    force: bool = False


def model_routes(models: FieldModels, scan_loop: ScanLoop, gate: AccessControl) -> list[ApiRoute]:
    """The routes under `/api/models`. Each runs one operation of `models` on the scan's loop."""

    async def done(change: Awaitable[str]) -> web.Response:
        return answer({"message": await scan_loop.run(change)})

    async def status(_: web.Request) -> web.Response:
        return answer(await scan_loop.call(models.status))

    async def install(request: web.Request) -> web.Response:
        slot = query_of(request, _Slot).slot
        packed = await bytes_of(request, MOST_BUNDLE_BYTES, _UPLOAD_WAIT_S)
        return await done(models.install(packed, slot, gate.sender(request)))

    async def promote(request: web.Request) -> web.Response:
        return await done(models.promote((await body_of(request, _Force)).force, gate.sender(request)))

    async def roll_back(request: web.Request) -> web.Response:
        return await done(models.roll_back((await body_of(request, _Slot)).slot, gate.sender(request)))

    async def discard(request: web.Request) -> web.Response:
        return await done(models.discard(gate.sender(request)))

    return [
        ApiRoute("GET", "/api/models", "reading", status),
        ApiRoute("POST", "/api/models/install", "engineer", install, MOST_BUNDLE_BYTES),
        ApiRoute("POST", "/api/models/promote", "engineer", promote),
        ApiRoute("POST", "/api/models/rollback", "engineer", roll_back),
        ApiRoute("POST", "/api/models/discard", "engineer", discard),
    ]
