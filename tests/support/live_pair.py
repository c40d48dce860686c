"""Whole controllers with their interfaces, as tasks on one thread, sharing a heater in real time."""

import asyncio
import threading
from contextlib import AsyncExitStack, contextmanager
from urllib.parse import urlsplit

import uvloop

from benchmarks.relay import Relay
from benchmarks.standby.heater import Heater, heater_config
from smr_edge.api.client import Client
from smr_edge.app import assembled
from smr_edge.config.controller import load_config, write_config
from smr_edge.config.plant import with_url
from smr_sim.servers.server import PlantServer
from support.station import until

PERIOD_S = 0.1


class LiveBox:
    def __init__(self, site, config, state_dir):
        self.state_dir, self.runtime = state_dir, None
        self._running = site.spawn(self._run(config))
        until(lambda: self._running.done() or (self.runtime and self.runtime.timing.cycles))
        if self._running.done():
            self._running.result()
        self.client = Client.local(state_dir)
        self.id = self.client.status()["controller_id"]

    async def _run(self, config):
        async with assembled(config, "autonomous", self.state_dir) as self.runtime:
            await self.runtime.run()

    def stop(self):
        """This hands nothing over, so to the plant and the peer it is as good as a kill."""
        self.runtime.stop()
        self._running.result(30)

    def status_once(self, condition):
        return until(lambda: condition(status := self.client.status()) and status)

    def alarm(self, name):
        """The message of an alarm, once it is active."""
        return until(lambda: [each for each in self.client.status()["alarms"] if each["name"] == name])[0][
            "message"
        ]

    def order(self, **body):
        return self.client.call("POST", "/api/requests", body)


class LiveSite:
    def __init__(self, folder):
        self.folder, self.heater, self.boxes = folder, Heater(), []
        self._loop = uvloop.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        self._stack = AsyncExitStack()
        config = heater_config(PERIOD_S)
        server = self.enter(PlantServer(self.heater, config.plant, PERIOD_S, modbus_port=0))
        self._stack.callback(self.spawn(server.run()).cancel)
        wired = config.model_copy(update={"plant": with_url(config.plant, server.urls["modbus"])})
        write_config(wired, folder / "heater.yaml")

    def spawn(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop)

    def enter(self, service):
        return self.spawn(self._stack.enter_async_context(service)).result(30)

    def call(self, function, *arguments):
        self._loop.call_soon_threadsafe(function, *arguments)

    def config(self, **overrides):
        """Unless a test says otherwise, no stall of the machine is long enough to cause a takeover."""
        usual = {
            "api": {"port": 0},
            "guard": {"handshake_timeout_s": 60},
            "supervision": {"consequences": {"peer_lost": {"delay_s": 0}, "link_lost": {"delay_s": 60}}},
        }
        return load_config(self.folder / "heater.yaml", usual | overrides)

    def start(self, name, config):
        self.boxes.append(LiveBox(self, config, self.folder / name))
        return self.boxes[-1]

    def relay_to(self, box):
        return self.enter(Relay(lambda: urlsplit(box.client.url).port))

    def close(self):
        for box in self.boxes:
            box.stop()
        self.spawn(self._stack.aclose()).result(30)
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()


@contextmanager
def live_site(folder):
    site = LiveSite(folder)
    try:
        yield site
    finally:
        site.close()
