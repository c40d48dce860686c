"""The controller's side: the panel's script, and two routes that pass its orders to the simulator."""

import asyncio
import json
from contextlib import closing
from importlib.resources import files
from pathlib import Path

from aiohttp import web
from pydantic import JsonValue, RootModel

from smr_edge.api.access import ApiRoute, answer, body_of
from smr_edge.api.watching import file_route
from smr_edge.core.errors import OperationError
from smr_tools.fault_panel.injector import SOCKET_NAME


def panel_routes(state_dir: Path) -> list[ApiRoute]:
    """The routes that `smr demo` adds to its controller's HTTP server."""

    async def ask(order: object) -> web.Response:
        try:
            reader, writer = await asyncio.open_unix_connection(state_dir / SOCKET_NAME)
            with closing(writer):
                writer.write(json.dumps(order).encode() + b"\n")
                reply = json.loads(await reader.readline())
        except (OSError, ValueError):
            raise OperationError("the simulator does not answer") from None
        return answer(reply, 400 if "error" in reply else 200)

    async def look(_: web.Request) -> web.Response:
        return await ask({})

    async def order(request: web.Request) -> web.Response:
        return await ask((await body_of(request, RootModel[dict[str, JsonValue]])).root)

    script = files(__package__).joinpath("faults.js").read_bytes()
    return [
        file_route("/console/faults.js", "faults.js", script),
        ApiRoute("GET", "/api/faults", "reading", look),
        ApiRoute("POST", "/api/faults", "operator", order),
    ]
