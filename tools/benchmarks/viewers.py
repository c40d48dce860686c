"""What the console's clients cost the scan, as the plant sees it. The loads take turns on one controller."""

import asyncio
import gc
import multiprocessing
import socket
import time
from collections.abc import Callable, Coroutine
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

import numpy as np

from smr_edge.api.client import Client
from smr_edge.api.tokens import read_token, token_path
from smr_edge.config.controller import load_config
from smr_edge.config.loading import shipped
from smr_edge.config.plant import with_url
from smr_edge.runtime.model_store import pack
from smr_sim.plant import Plant
from smr_sim.servers.server import PlantServer
from smr_sim.servers.timing import ScanTiming
from smr_tools.board.console_page import keep_page_open, poll
from smr_tools.rig.boxes import START_S, own_box, wait_until

VIEWERS = 50
TURN_S = 5.0
QUIET = "nobody"

_TRENDS = ("neutron_power_pct", "electric_power_mw", "average_temp_c", "primary_pressure_mpa")


@dataclass
class ViewerFigures:
    """The scan's timing while clients use the API, and the answers that they got."""

    latencies_s: list[float] = field(default_factory=list)  # from a scan's read to its heartbeat
    gaps_s: list[float] = field(default_factory=list)  # between heartbeats
    answers: list[int] = field(default_factory=list)  # the HTTP statuses that the clients got

    def latency_ms(self, quantile: float) -> float:
        return 1e3 * float(np.quantile(self.latencies_s, quantile))


class _Recorder(ScanTiming):
    def __init__(self, figures: ViewerFigures) -> None:
        super().__init__()
        self._figures = figures
        self._beat_s: float | None = None

    def beaten(self, now_s: float, period: float) -> None:
        if self._read_s is not None:
            self._figures.latencies_s.append(now_s - self._read_s)
        if self._beat_s is not None:
            self._figures.gaps_s.append(now_s - self._beat_s)
        self._beat_s = now_s


async def _nobody(client: Client, answers: list[int]) -> None:
    await asyncio.sleep(TURN_S)


async def _viewers(client: Client, answers: list[int]) -> None:
    async with asyncio.TaskGroup() as pages:
        for viewer in range(VIEWERS):
            pages.create_task(keep_page_open(client.url, _TRENDS, answers, viewer / VIEWERS))


async def _stalled(client: Client, answers: list[int]) -> None:
    """It asks for far more than the sockets' buffers hold, and reads none of it."""
    with socket.socket() as connection:
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1024)
        connection.connect(("127.0.0.1", urlsplit(client.url).port))
        connection.setblocking(False)
        requests = b"GET /api/plant HTTP/1.1\r\nHost: localhost\r\n\r\n" * 500
        await asyncio.get_running_loop().sock_sendall(connection, requests)
        await asyncio.sleep(TURN_S)


async def _flood(client: Client, answers: list[int]) -> None:
    await poll(f"{client.url}/api/status", 0, 0, answers)


async def _new_model(client: Client, answers: list[int]) -> None:
    packed = pack(shipped("models", "fuel-u3si2"))
    for step, body in (("install", packed), ("promote", {"force": True}), ("rollback", {})):
        client.call("POST", f"/api/models/{step}", body)
        answers.append(200)
        time.sleep(TURN_S / 4)  # not awaited, so that the end of the turn cannot leave it promoted


LOADS: dict[str, Callable[[Client, list[int]], Coroutine[Any, Any, None]]] = {
    QUIET: _nobody,
    f"{VIEWERS} viewers": _viewers,
    "stalled": _stalled,
    "flood": _flood,
    "new model": _new_model,
}


def _apply(load: str, client: Client) -> list[int]:
    answers: list[int] = []
    with suppress(TimeoutError):
        asyncio.run(asyncio.wait_for(LOADS[load](client, answers), TURN_S))
    return answers


async def measure(rounds: int) -> tuple[float, dict[str, ViewerFigures]]:
    """The scan's period, and the figures of each load. Plant, controller and clients are three processes."""
    config, figures = load_config(), {load: ViewerFigures() for load in LOADS}
    async with PlantServer(Plant(), config.plant, config.period_s, opcua_port=0) as server:
        wired = config.model_copy(update={"plant": with_url(config.plant, server.urls["opcua"])})
        stepping = asyncio.create_task(server.run())
        async with own_box(wired, "autonomous", 1.0) as box:
            await box.start()
            await wait_until(box.connected, START_S, lambda: box.doing)
            assert box.client
            box.client.token = read_token(token_path(box.state_dir, "engineer"))  # one load changes a model
            gc.freeze()  # the simulator's own full collections would be counted against the controller
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as clients:
                await asyncio.wrap_future(clients.submit(_apply, QUIET, box.client))  # to warm up
                for load in list(LOADS) * rounds:
                    server.timing = _Recorder(figures[load])
                    turn = clients.submit(_apply, load, box.client)
                    figures[load].answers += await asyncio.wrap_future(turn)
                server.timing = ScanTiming()
        server.stop()
        await stepping
    return config.period_s, figures
