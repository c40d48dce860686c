"""A whole controller with its interfaces, on a thread, in control of a plant that is served over Modbus."""

import asyncio
import http.client
import json
import threading
import time
from contextlib import closing, contextmanager, suppress
from functools import partial
from urllib.parse import urlsplit

import uvloop

from smr_edge.api.client import Client
from smr_edge.api.tokens import read_token
from smr_edge.app import assembled
from smr_edge.config.plant import with_url
from smr_edge.journal.reader import read_journal
from smr_sim.servers.server import PlantServer
from support.kiln import Kiln, kiln_config


def until(condition, limit_s=30):
    """Wait for `condition` to give something true, and return that."""
    give_up_s = time.monotonic() + limit_s
    while not (found := condition()):
        assert time.monotonic() < give_up_s, f"not so after {limit_s} s"
        time.sleep(0.03)
    return found


class ServedKiln(Kiln):
    faults = ()

    def advance(self, duration_s=0.5):
        super().advance()


class Station:
    def __init__(self, config, plant, state_dir, speed):
        self.config, self.plant, self.state_dir, self._speed = config, plant, state_dir, speed
        self._loop = uvloop.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        self._running = self.runtime = None

    def spawn(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop)

    async def _run(self, authority, extra):
        config = self.config
        async with PlantServer(
            self.plant, config.plant, config.period_s, self._speed, modbus_port=0
        ) as server:
            wired = config.model_copy(update={"plant": with_url(config.plant, server.urls["modbus"])})
            stepping = asyncio.create_task(server.run())
            await asyncio.sleep(0)  # a server that has not begun to run would not notice the stop
            try:
                async with assembled(wired, authority, self.state_dir, self._speed, extra) as self.runtime:
                    await self.runtime.run()
            finally:
                server.stop()
                await stepping

    def start(self, authority="autonomous", extra=()):
        self.runtime = None
        self._running = self.spawn(self._run(authority, extra))
        until(lambda: self._running.done() or (self.runtime and self.runtime.timing.cycles > 2))
        if self._running.done():
            running, self._running = self._running, None
            running.result()
        with suppress(Exception):  # some tests leave no address in the state folder
            self.client = Client.local(self.state_dir)

    def stop(self):
        if running := self._running:
            self._running = None
            self.runtime.stop()
            running.result(30)

    def close(self):
        self.stop()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    @contextmanager
    def hung(self):
        """The scan's loop is stuck, as it would be in a stage that never returns."""
        released = threading.Event()
        self._loop.call_soon_threadsafe(partial(released.wait, 60))
        try:
            yield
        finally:
            released.set()

    def set_aside(self, channel):
        """From now on, a detector blames this sensor."""
        controller = self.runtime.session.controller
        step = controller.step

        def blaming(frame, inputs):
            decision = step(frame, inputs)
            decision.findings.set_aside = (channel,)
            return decision

        controller.step = blaming

    def token(self, role):
        return read_token(self.state_dir / f"{role}.token")

    def status_once(self, condition):
        return until(lambda: condition(status := self.client.status()) and status)

    def journalled(self, kind):
        with read_journal(self.state_dir) as reader:
            return [(event.subject, event.message) for event in reader.events() if event.kind == kind]

    def fetch(self, path, body=None, token=None, **headers):
        """The status, the body (parsed strictly if it is JSON) and the headers of one plain request."""
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        if token:
            headers["Authorization"] = f"Bearer {token}"
        with closing(http.client.HTTPConnection(urlsplit(self.client.url).netloc, timeout=30)) as connection:
            content = json.dumps(body) if isinstance(body, dict) else body
            connection.request("GET" if body is None else "POST", path, content, headers)
            response = connection.getresponse()
            answer = response.read().decode()
        if response.headers.get_content_type() == "application/json":
            answer = json.loads(answer, parse_constant=_not_json)
        return response.status, answer, response.headers


def _not_json(word):
    raise AssertionError(f"{word} is not JSON")


@contextmanager
def station(config, plant, state_dir, speed=20, started=True, **options):
    api = config.api.model_copy(update={"port": 0})
    made = Station(config.model_copy(update={"api": api}), plant, state_dir, speed)
    with closing(made):
        if started:
            made.start(**options)
        yield made


def kiln_station(folder, overrides=None, **options):
    return station(kiln_config(folder, overrides), ServedKiln(), folder / "state", **options)
