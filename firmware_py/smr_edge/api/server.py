"""Starts and stops everything that the outside can reach."""

import asyncio
import logging
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, closing
from pathlib import Path

from aiohttp import web
from aiohttp.typedefs import Handler

from smr_edge.api.access import MOST_BODY_BYTES, Gate, Route, answer
from smr_edge.api.beside import ScanLoop, on_own_thread
from smr_edge.api.commanding import Commanding
from smr_edge.api.endpoint import Endpoint, published
from smr_edge.api.listener import Listener
from smr_edge.api.status import StatusView
from smr_edge.api.tokens import Tokens
from smr_edge.config.api import ApiConfig
from smr_edge.runtime.scan import Runtime

_UPKEEP_PERIOD_S = 1.0

log = logging.getLogger(__name__)


@asynccontextmanager
async def serving(runtime: Runtime, config: ApiConfig, state_dir: Path) -> AsyncIterator[str]:
    """Yields the console's URL."""
    tokens = Tokens(state_dir)
    tokens.refresh()
    gate, view, scan_loop = Gate(config, tokens), StatusView(runtime), ScanLoop()

    async def status(_: web.Request) -> web.Response:
        return answer(view.body())

    routes = [
        Route("GET", "/api/status", "reading", status),
        *Commanding(runtime, scan_loop, view, gate).routes(),
    ]
    with closing(Listener(config)) as listener:
        certificate = str(config.tls.certificate.absolute()) if config.tls else None
        async with on_own_thread(_http(listener, routes, gate, tokens), "http"):
            with published(Endpoint(listener.url, certificate), state_dir):
                fields = {"url": listener.url}
                log.info(
                    "the console is at %s/ (`smr console` signs in)", listener.url, extra={"fields": fields}
                )
                yield listener.url


@asynccontextmanager
async def _http(
    listener: Listener, routes: Sequence[Route], gate: Gate, tokens: Tokens
) -> AsyncIterator[None]:
    @web.middleware
    async def guarded(request: web.Request, handler: Handler) -> web.StreamResponse:
        if connection := request.get_extra_info("socket"):
            listener.touch(connection.fileno())
        return await gate.respond(request, needs.get(request.match_info.route, "reading"), handler)

    application = web.Application(middlewares=[guarded], client_max_size=MOST_BODY_BYTES)
    needs = {
        application.router.add_route(route.method, route.path, route.handler): route.need for route in routes
    }
    runner = web.AppRunner(
        application, access_log=None, shutdown_timeout=0.5, auto_decompress=False, lingering_time=1.0
    )
    await runner.setup()
    assert runner.server
    tasks = [asyncio.create_task(job) for job in (listener.accept(runner.server), _upkeep(listener, tokens))]
    try:
        yield
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)
        await runner.cleanup()


async def _upkeep(listener: Listener, tokens: Tokens) -> None:
    while True:
        await asyncio.sleep(_UPKEEP_PERIOD_S)
        listener.drop_idle()
        await asyncio.to_thread(tokens.refresh)
