"""Starts and stops all that the outside can reach. An optional interface is imported only if configured."""

import asyncio
import logging
import math
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, closing
from pathlib import Path

from aiohttp import web
from aiohttp.http import HttpProcessingError
from aiohttp.typedefs import Handler

from smr_edge.api.access import AccessControl, ApiRoute
from smr_edge.api.commanding import Commanding
from smr_edge.api.description import describe
from smr_edge.api.endpoint import ApiEndpoint, published
from smr_edge.api.history import HistoryQueries
from smr_edge.api.listener import Listener
from smr_edge.api.models import model_routes
from smr_edge.api.peer import dialling, peer_route
from smr_edge.api.preview import Previewer
from smr_edge.api.status import StatusView
from smr_edge.api.threads import ScanLoop, on_own_thread
from smr_edge.api.tokens import Tokens
from smr_edge.api.watching import Watching, console_routes
from smr_edge.config.api import ApiConfig, OpcUa
from smr_edge.config.console import load_console
from smr_edge.runtime.field_models import FieldModels
from smr_edge.runtime.scan import Runtime

_IDLE_CHECK_PERIOD_S = 5.0

log = logging.getLogger(__name__)


@asynccontextmanager
async def serving(
    runtime: Runtime,
    config: ApiConfig,
    state_dir: Path,
    models: FieldModels | None = None,
    extra: Sequence[ApiRoute] = (),
) -> AsyncIterator[str]:
    """Yields the console's URL. The page loads each `extra` route that is a script."""
    whole = runtime.session.controller.config
    scripts = [route.path for route in extra if route.path.endswith(".js")]
    description = describe(runtime, load_console(config.console, whole.plant), scripts)
    tokens = Tokens(state_dir)
    gate, view, scan_loop = AccessControl(config, tokens), StatusView(runtime), ScanLoop()
    async with AsyncExitStack() as stack:
        stack.enter_context(tokens.kept_fresh())
        listener = stack.enter_context(closing(Listener(config.host, config.port, config.tls)))
        history = stack.enter_context(closing(HistoryQueries(state_dir, whole)))
        publisher = None
        if config.mqtt:
            from smr_edge.api.mqtt import publishing_journal

            controller_id = runtime.session.controller.controller_id
            publisher = await stack.enter_async_context(
                publishing_journal(config.mqtt, state_dir, controller_id)
            )
        routes = [
            *console_routes(),
            *Watching(runtime, view, history, Previewer(runtime, scan_loop), description, publisher).routes(),
            *Commanding(runtime, scan_loop, view, gate).routes(),
            *(model_routes(models, scan_loop, gate) if models else ()),
            peer_route(runtime.peer, gate, listener, dials=whole.peer is not None),
            *extra,
        ]
        await stack.enter_async_context(on_own_thread(_http(listener, routes, gate), "http"))
        if config.webhook:
            from smr_edge.api.webhook import notifying

            await stack.enter_async_context(on_own_thread(notifying(runtime, config.webhook), "webhook"))
        opcua_url = await _start_opcua(stack, runtime, config.opcua, tokens) if config.opcua else None
        url = f"{'https' if config.tls else 'http'}://{listener.authority}"
        if whole.peer:
            await stack.enter_async_context(on_own_thread(dialling(runtime.peer, whole.peer, url), "peer"))
        certificate = str(config.tls.certificate.absolute()) if config.tls else None
        stack.enter_context(published(ApiEndpoint(url, certificate, opcua_url), state_dir))
        log.info("the console is at %s/ (`smr console` signs in)", url, extra={"fields": {"url": url}})
        yield url


async def _start_opcua(stack: AsyncExitStack, runtime: Runtime, config: OpcUa, tokens: Tokens) -> str:
    from smr_edge.api.scada import publishing

    listener = stack.enter_context(closing(Listener(config.host, config.port, idle_s=math.inf)))
    url = f"opc.tcp://{listener.authority}"
    service = publishing(
        StatusView(runtime), runtime.session.controller.config.plant, config, tokens, listener, url
    )
    await stack.enter_async_context(on_own_thread(service, "opcua"))
    return url


@asynccontextmanager
async def _http(listener: Listener, routes: Sequence[ApiRoute], gate: AccessControl) -> AsyncIterator[None]:
    @web.middleware
    async def guarded(request: web.Request, handler: Handler) -> web.StreamResponse:
        if connection := request.get_extra_info("socket"):
            listener.touch(connection.fileno())
        route = known.get(request.match_info.route) or ApiRoute(
            request.method, request.path, "nothing", handler
        )
        return await gate.respond(request, route)

    application = web.Application(middlewares=[guarded])
    known = {application.router.add_route(route.method, route.path, route.handler): route for route in routes}
    # The library would log a traceback for each malformed request, which lets a stranger fill the disk.
    logging.getLogger("aiohttp.server").addFilter(_is_our_fault)
    runner = web.AppRunner(
        application, access_log=None, shutdown_timeout=0.5, auto_decompress=False, lingering_time=1.0
    )
    await runner.setup()
    assert runner.server
    tasks = [asyncio.create_task(job) for job in (listener.accept(runner.server), _drop_idle(listener))]
    try:
        yield
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)
        await runner.cleanup()


def _is_our_fault(record: logging.LogRecord) -> bool:
    return not (record.exc_info and isinstance(record.exc_info[1], HttpProcessingError))


async def _drop_idle(listener: Listener) -> None:
    while True:
        await asyncio.sleep(_IDLE_CHECK_PERIOD_S)
        listener.drop_idle()
