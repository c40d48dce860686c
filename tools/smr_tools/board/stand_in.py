"""Loopback servers in place of any configuration's devices. They need no lab library."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from typing import NamedTuple

import numpy as np

from smr_edge.config.controller import Config
from smr_edge.core.frame import Floats, Frame
from smr_sim.servers.image import ServedPlant
from smr_sim.servers.pattern import PatternPlant
from smr_sim.servers.server import PlantServer


class StandIn(PatternPlant):
    """A plant without physics: noisy readings at the graph's last operating point, or in mid-range."""

    def __init__(self, config: Config) -> None:
        super().__init__(config.plant)
        self.frames = 0
        channels = config.plant.channels
        # Mid-range for an analogue channel, and the low end for a discrete one.
        self._levels = self._low + self._span / 2 * ~self._discrete
        self._noise = np.array([channel.noise for channel in channels]) * ~self._discrete
        self._random = np.random.default_rng(0)
        if config.graph:
            *_, node = config.graph.nodes.values()
            self.setpoints = tuple(
                node.setpoints.get(point.name, point.low) for point in config.plant.setpoints
            )
            for name, band in node.arrive.items():
                index = config.plant.channel_index[name]
                channel = channels[index]
                level = (max(band.min, channel.low) + min(band.max, channel.high)) / 2
                self._levels[index] = round(level) if channel.discrete else level

    def values_at(self, step: int) -> Floats:
        return self._random.normal(self._levels, self._noise).clip(self._low, self._low + self._span)

    def frame(self) -> Frame:
        self.frames += 1
        return super().frame()


class Served(NamedTuple):
    """Running local servers, and a copy of the configuration that points to them."""

    config: Config  # every device's address is a local server's
    servers: list[PlantServer]


@asynccontextmanager
async def served(
    config: Config, plant_for: Callable[[Config], ServedPlant] = StandIn, period_s: float | None = None
) -> AsyncIterator[Served]:
    """Run one local, unencrypted server for each device. A serial device is served over TCP."""
    servers, devices = [], {}
    async with AsyncExitStack() as stack:
        for name, device in config.plant.devices.items():
            protocol = "opcua" if device.endpoint.protocol == "opcua" else "modbus"
            server = PlantServer(
                plant_for(config),
                config.plant,
                period_s or min(config.period_s, device.life_period_s),
                opcua_port=0 if protocol == "opcua" else None,
                modbus_port=0 if protocol == "modbus" else None,
                device=name,
            )
            await stack.enter_async_context(server)
            stack.push_async_callback(_stop, server, asyncio.create_task(server.run()))
            servers.append(server)
            devices[name] = device.model_copy(update={"url": server.urls[protocol], "security": None})
        plant = config.plant.model_copy(update={"devices": devices})
        yield Served(config.model_copy(update={"plant": plant}), servers)


async def _stop(server: PlantServer, stepping: asyncio.Task[None]) -> None:
    await asyncio.sleep(0)  # a server that has not begun to run would not notice the stop
    server.stop()
    await stepping
