"""The rig serves the simulated plant over a fieldbus to a live controller."""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Literal

from smr_edge.api.client import Client
from smr_edge.config.controller import Config
from smr_edge.config.plant import PlantConfig, with_url
from smr_edge.core.decision import Request
from smr_edge.core.errors import InputError, OperationError
from smr_sim.definition import PlantDefinition
from smr_sim.scenario import ActionName, Scenario
from smr_sim.servers.server import PlantServer, protocols_of
from smr_sim.servers.timing import ScanTiming
from smr_tools.rig.boxes import POLL_S, START_S, LiveBox, OwnBox, own_box, wait_until
from smr_tools.rig.judge import Outcome
from smr_tools.rig.player import ScenarioPlayer
from smr_tools.rig.sample import View

BusProtocol = Literal["opcua", "modbus"]
_SETTLE_S = 900.0
# To a box that ran before, a new scenario's plant is a sudden jump, which its filters take time to forget.
_CALM_S = 30.0
_COMMAND_PAUSE_S = 0.25  # the API limits the rate of commands
# A sped-up plant must not run away from the rig's view of the controller, or from its requests. When the
# view is this many plant seconds old, the rig polls; the plant begins to slow; it is down to real time.
_POLL_AGE_S, _SLOW_AGE_S, _REAL_TIME_AGE_S = 1.0, 2.0, 4.0
_LONGEST_PAUSE_S = 0.1  # well inside a fieldbus timeout


def _calm_at(view: View, point: str) -> bool:
    settled = view.state == "steady" and view.plan.path == (point,) and view.plan.target == point
    return settled and view.alarms.keys() <= {"local_control:plant"}


def require_served(plant: PlantConfig, served: PlantConfig, protocol: BusProtocol) -> None:
    """A controller may read fewer points than the simulator has, but no others."""
    simulated = {*served.channel_index, *served.setpoint_index}
    if protocol not in protocols_of(served):
        needed = "a `node`" if protocol == "opcua" else "an `offset`"
        raise InputError(f"to serve {served.name} over {protocol}, each of its addresses needs {needed}")
    if len(plant.devices) > 1:
        raise InputError(
            "the simulator is one device; for a plant with several, use lock-step or --plant URL"
        )
    if foreign := [name for name in (*plant.channel_index, *plant.setpoint_index) if name not in simulated]:
        raise InputError(f"the simulator has no point {foreign[0]!r}; for your own plant, give --plant URL")


class SocketRun:
    """One scenario, with its plant served on a socket to a controller in another process."""

    def __init__(
        self,
        scenario: Scenario,
        config: Config,
        protocol: BusProtocol,
        speed: float,
        definition: PlantDefinition | None = None,
        step_s: float | None = None,
        host: str = "127.0.0.1",
        port: int = 0,
    ) -> None:
        self.player = ScenarioPlayer(scenario, config, protocol, definition, step_s, isolated=True)
        require_served(config.plant, self.player.plant.config, protocol)
        self.box = LiveBox(None)
        plant = self.player.plant
        ports = {"opcua_port": None, "modbus_port": None, f"{protocol}_port": port}
        self.server = PlantServer(
            plant,
            plant.config,
            config.period_s,
            speed,
            host,
            ports["opcua_port"],
            ports["modbus_port"],
            writable=True,
            on_step=self._on_step,
        )
        self._config, self._protocol = config, protocol
        self._sped_up = speed > 1
        self._polled_s = 0.0
        self._action_names: list[ActionName] = []
        self._wake = asyncio.Event()

    @property
    def url(self) -> str:
        return self.server.urls[self._protocol]

    def wired_config(self) -> Config:
        """The controller's configuration, with every other plant taken out of its reach."""
        return self._config.model_copy(update={"plant": with_url(self._config.plant, self.url)})

    async def with_own_controller(self, box: OwnBox) -> Outcome:
        return await self._run(box, box.start_and_connect)

    async def with_remote_controller(self, client: Client) -> Outcome:
        # In local control the plant is safe from whatever the box was doing before.
        self.player.plant.set_remote(False)
        self.player.judge.outcome.connection += ", remote box"
        return await self._run(LiveBox(client), self._prepare_remote)

    async def _prepare_remote(self) -> None:
        box, plant, initial = self.box, self.player.plant, self.player.initial
        calm_since_s = math.inf

        async def beats_here() -> bool:
            return (
                await box.connected() and plant.frame().handshake.controller_id == box.status["controller_id"]
            )

        async def at_rest() -> bool:
            nonlocal calm_since_s
            view = await box.poll()
            if not (view and _calm_at(view, initial)):
                await self._clear(initial)
                calm_since_s = plant.time_s
            return plant.time_s - calm_since_s >= _CALM_S

        async def quiet() -> bool:
            view = await box.poll()
            return bool(view and (view.state, view.authority, view.alarms) == ("steady", "autonomous", {}))

        # No request goes to a controller that might be in charge of some other plant.
        await wait_until(
            beats_here,
            START_S,
            lambda: f"no heartbeat of it has reached {self.url}; run it there, autonomous: {box.doing}",
        )
        await self._clear(initial)
        calm_since_s = plant.time_s
        await wait_until(at_rest, _SETTLE_S, lambda: box.doing)
        plant.set_remote(True)
        await wait_until(quiet, _SETTLE_S, lambda: box.doing)

    async def _clear(self, point: str) -> None:
        """Undo the latches, hold, blocks and target that an earlier scenario left."""
        blocked = self.box.view.plan.blocked if self.box.view else ()
        unblocks = [Request("unblock", edge) for edge, _ in blocked]
        for request in (Request("reset"), Request("resume"), *unblocks, Request("target", point, "economic")):
            await self.box.ask(request)
            await asyncio.sleep(_COMMAND_PAUSE_S)

    async def _run(self, box: LiveBox, prepare: Callable[[], Awaitable[None]]) -> Outcome:
        self.box = box
        player, server = self.player, self.server
        serving = asyncio.create_task(server.run())
        serving.add_done_callback(lambda _: self._wake.set())
        error, began_s = None, time.monotonic()
        try:
            await prepare()
            player.begin()
            player.sample(box.view)
            server.timing, began_s = ScanTiming(), time.monotonic()
            while not serving.done():
                await self._converse()
            await serving
        except OperationError as failure:
            error = str(failure)
        finally:
            server.stop()
            serving.cancel()
            player.plant.close()
        outcome = player.judge.finish(error)
        if (timing := server.timing).scans and player.time_s > 0:
            figures = {
                "scans": timing.scans,
                "missed cycles": timing.missed_cycles,
                "round trip p50, ms": 1e3 * timing.latency_s(0.5),
                "round trip p99, ms": 1e3 * timing.latency_s(0.99),
                "round trip worst, ms": 1e3 * timing.worst_s,
                "times real time": player.time_s / (time.monotonic() - began_s),
            }
            outcome.figures = {name: value for name, value in figures.items() if not math.isnan(value)}
        return outcome

    async def _converse(self) -> None:
        player, box = self.player, self.box
        self._wake.clear()
        while self._action_names and isinstance(box, OwnBox):
            await (
                box.start() if self._action_names.pop(0) == "start_controller" else box.stop(abruptly=True)
            )
        for timed in player.requests.due(player.time_s):
            reply = await box.ask(timed.request)
            player.judge.answered(player.time_s, timed, reply)
        asked_s = player.time_s
        await box.poll()
        self._polled_s = asked_s
        with suppress(TimeoutError):
            await asyncio.wait_for(self._wake.wait(), POLL_S)

    def _on_step(self) -> None:
        player = self.player
        if (time_s := player.time_s) < 0:
            return
        self._action_names += player.act()
        self.server.clock_frozen = player.clock_frozen
        age_s = time_s - self._polled_s
        if self._action_names or time_s >= player.requests.next_s or age_s >= _POLL_AGE_S:
            self._wake.set()
        if self._sped_up and age_s > _SLOW_AGE_S:
            share = min((age_s - _SLOW_AGE_S) / (_REAL_TIME_AGE_S - _SLOW_AGE_S), 1.0)
            time.sleep(share * min(self._config.period_s, _LONGEST_PAUSE_S))  # the API is called in threads
        ended = time_s >= player.scenario.duration_s - 1e-6
        if time_s >= player.sample_due_s or ended:
            player.sample(self.box.view)
        if ended:
            self.server.stop()


async def run_with_own_controller(run: SocketRun, speed: float) -> Outcome:
    async with run.server, own_box(run.wired_config(), run.player.scenario.authority, speed) as box:
        return await run.with_own_controller(box)


async def run_with_remote_controller(run: SocketRun, client: Client) -> Outcome:
    async with run.server:
        return await run.with_remote_controller(client)
