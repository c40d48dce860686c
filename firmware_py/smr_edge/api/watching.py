"""The routes that only read, and the console's own files."""

from importlib.resources import files
from typing import TYPE_CHECKING

from aiohttp import web
from pydantic import Field

from smr_edge.api.access import ApiRoute, answer, query_of
from smr_edge.api.history import EventQuery, HistoryQueries
from smr_edge.api.metrics import Metrics
from smr_edge.api.preview import Previewer
from smr_edge.api.status import StatusView, encoded
from smr_edge.config.console import MOST_TRENDS
from smr_edge.config.schema import Schema
from smr_edge.runtime.scan import Runtime

if TYPE_CHECKING:
    from smr_edge.api.mqtt import Publisher

_MEDIA = {"html": "text/html", "css": "text/css", "js": "text/javascript", "svg": "image/svg+xml"}


class _Points(Schema):
    channels: str = Field(pattern=rf"^[A-Za-z0-9_]+(,[A-Za-z0-9_]+){{0,{2 * MOST_TRENDS - 1}}}$")


class _Trends(_Points):
    span_s: int = 3600


class _Target(Schema):
    target: str


def file_route(path: str, name: str, content: bytes) -> ApiRoute:
    async def send(_: web.Request) -> web.Response:
        return web.Response(body=content, content_type=_MEDIA[name.rpartition(".")[2]], charset="utf-8")

    return ApiRoute("GET", path, "nothing", send)


def console_routes() -> list[ApiRoute]:
    """A route for each of the console's files.

    They are read once, so that neither a failing disk nor an upgrade changes a running controller's page.
    """
    return [
        file_route(
            "/" if file.name == "index.html" else f"/console/{file.name}", file.name, file.read_bytes()
        )
        for file in files("smr_edge.api").joinpath("console").iterdir()
        if file.name.rpartition(".")[2] in _MEDIA
    ]


class Watching:
    """The handlers that show the controller's status, history, forecasts, health and metrics."""

    def __init__(
        self,
        runtime: Runtime,
        view: StatusView,
        history: HistoryQueries,
        previewer: Previewer,
        description: object,
        publisher: "Publisher | None",
    ) -> None:
        self._runtime, self._view, self._history, self._previewer = runtime, view, history, previewer
        self._description, self._metrics = encoded(description), Metrics(runtime, view, publisher)

    def routes(self) -> list[ApiRoute]:
        """Each path. All need only the right to read."""
        handlers = {
            "/api/status": self._status,
            "/api/plant": self._plant,
            "/api/history": self._trends,
            "/api/events": self._events,
            "/api/forecast": self._forecast,
            "/api/preview": self._preview,
            "/api/preview/control": self._preview_control,
            "/health": self._health,
            "/metrics": self._scrape,
        }
        return [ApiRoute("GET", path, "reading", handler) for path, handler in handlers.items()]

    async def _status(self, _: web.Request) -> web.Response:
        return answer(self._view.body())

    async def _plant(self, _: web.Request) -> web.Response:
        return answer(self._description)

    async def _trends(self, request: web.Request) -> web.Response:
        query, now_s = query_of(request, _Trends), self._view.status()["time_s"] or 0.0
        return answer(await self._history.trends(query.channels.split(","), query.span_s, now_s))

    async def _events(self, request: web.Request) -> web.Response:
        return answer(await self._history.events(query_of(request, EventQuery)))

    async def _forecast(self, request: web.Request) -> web.Response:
        return answer(await self._previewer.forecast(query_of(request, _Points).channels.split(",")))

    async def _preview(self, request: web.Request) -> web.Response:
        return answer(await self._previewer.preview(query_of(request, _Target).target))

    async def _preview_control(self, _: web.Request) -> web.Response:
        return answer({"next": await self._previewer.on_taking_control()})

    async def _health(self, _: web.Request) -> web.Response:
        status = self._view.status()
        problems = [] if status["scanning"] else ["no cycle is completing"]
        problems += [f"device {name} gives no readings" for name, up in status["links"].items() if not up]
        if self._runtime.session.journal.failure:
            problems.append("the journal cannot be written")
        return answer({"healthy": not problems, "problems": problems}, 503 if problems else 200)

    async def _scrape(self, _: web.Request) -> web.Response:
        media = "text/plain; version=0.0.4; charset=utf-8"
        return web.Response(body=self._metrics.page(), headers={"Content-Type": media})
