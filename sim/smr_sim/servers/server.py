"""A plant served over any of OPC UA, Modbus TCP and Modbus RTU at once.

A read of the identity point begins a scan. Clients that only watch other points do not set the plant's speed.
"""

import asyncio
import math
import os
import socket
import time
from collections.abc import Callable
from contextlib import AsyncExitStack
from typing import Self

from smr_edge.config.api import is_loopback
from smr_edge.config.plant import PlantConfig
from smr_edge.core.errors import InputError
from smr_sim.faults import LINK_FAULTS
from smr_sim.servers.image import Image, ServedPlant
from smr_sim.servers.pacing import Pacer
from smr_sim.servers.timing import ScanTiming
from smr_sim.servers.wire import Wire, WireConnection, accept, bind

WAIT_S = 10.0  # the longest that a sped-up plant waits for a scan
FIRST_WAIT_S = 60.0  # and for the first one, while a controller starts


def protocols_of(config: PlantConfig) -> list[str]:
    """Those of "opcua" and "modbus" for which every point of the plant has an address."""
    addresses = [tag.address for tag in config.tags()]
    served = {
        "opcua": all(address.node is not None for address in addresses),
        "modbus": all(address.offset is not None for address in addresses),
    }
    return [protocol for protocol, is_served in served.items() if is_served]


class PlantServer:
    """Serves a simulated plant over OPC UA and Modbus, as its PLC would. Use it with `async with`.

    A port of 0 is any free port, and with None that protocol is not served. `writable=None` allows writes
    on loopback only.
    """

    def __init__(
        self,
        plant: ServedPlant,
        config: PlantConfig,
        period_s: float = 0.1,
        speed: float = 1.0,
        host: str = "127.0.0.1",
        opcua_port: int | None = None,
        modbus_port: int | None = None,
        serial_port: str | None = None,
        writable: bool | None = None,
        on_step: Callable[[], object] | None = None,
        wait_s: float = WAIT_S,
        device: str | None = None,  # the one to serve, where the plant has several
    ) -> None:
        if not 0 < speed < math.inf:
            raise InputError(f"the speed must be a number above 0, not {speed:g}")
        self.urls: dict[str, str] = {}
        self.timing = ScanTiming()
        self.writable = is_loopback(host) if writable is None else writable
        self.wire = Wire()
        self.clock_frozen = False  # the clock point stands still while all else goes on
        self._plant, self._period_s, self._on_step = plant, period_s, on_step
        self._host, self._serial_port = host, serial_port
        self._opcua_port, self._modbus_port = opcua_port, modbus_port
        self._config, self._device_name = config, device or next(iter(config.devices))
        self._device = config.devices[self._device_name]
        self._image = Image(plant, config, self.writable, self._on_heartbeat, device)
        self._pacer = Pacer(self._step, period_s, speed, wait_s)
        self._until_s = math.inf
        self._stack = AsyncExitStack()
        if speed > 1:
            self.wire.deadline_s = period_s

    async def __aenter__(self) -> Self:
        async with AsyncExitStack() as stack:
            if self._modbus_port is not None or self._serial_port is not None:
                await self._serve_modbus(stack)
            if self._opcua_port is not None:
                await self._serve_opcua(stack, self._opcua_port)
            self._stack = stack.pop_all()
        return self

    async def __aexit__(self, *_: object) -> None:
        self.stop()
        self.wire.cut = True
        self.wire.disconnect()
        await asyncio.sleep(0)
        await self._stack.aclose()

    async def run(self, until_s: float = math.inf, first_wait_s: float = FIRST_WAIT_S) -> None:
        """Step the plant until its time is `until_s`, or until `stop`. Raises what a step raised."""
        self._until_s = until_s
        if not self._finished():
            await self._pacer.run(first_wait_s)

    def stop(self) -> None:
        self._pacer.stop()

    def _finished(self) -> bool:
        return self._plant.time_s >= self._until_s - 1e-6

    def _step(self) -> bool:
        """Advance one period. Returns whether a link fault may keep scans from getting through."""
        self._plant.advance(self._period_s)
        if self._on_step:
            self._on_step()
        outage = self._apply_link_faults()
        self._image.clock_frozen = self.clock_frozen
        self._image.stepped()
        if self._finished():
            self.stop()
        return outage

    def _apply_link_faults(self) -> bool:
        """Put the plant's present link faults on the wire. Returns whether scans may fail to get through."""
        strengths = dict.fromkeys(LINK_FAULTS, 0.0)
        time_s, wire = self._plant.time_s, self.wire
        for fault in self._plant.faults:
            if fault.kind in strengths:
                strengths[fault.kind] = max(strengths[fault.kind], fault.strength(time_s))
        wire.delay_s, wire.loss = strengths["link_delay"], strengths["link_loss"]
        wire.cut = strengths["link_disconnect"] > 0
        if wire.cut:
            wire.disconnect()
        self._image.freeze(strengths["link_frozen"] > 0)
        return wire.cut or wire.loss > 0 or wire.delay_s > self._period_s

    async def _begin_scan(self) -> None:
        await self._pacer.begin_scan()
        self.timing.scanned(time.monotonic())

    def _on_heartbeat(self) -> None:
        self.timing.heartbeat_received(time.monotonic(), self._plant.time_s / self._period_s)

    def _listen(self, stack: AsyncExitStack, name: str, scheme: str, port: int) -> socket.socket:
        listener = stack.enter_context(bind(self._host, port))
        host = f"[{self._host}]" if ":" in self._host else self._host
        self.urls[name] = f"{scheme}://{host}:{listener.getsockname()[1]}"
        return listener

    async def _serve_modbus(self, stack: AsyncExitStack) -> None:
        from pymodbus import FramerType

        from smr_edge.fieldbus.modbus_ports import open_serial_port
        from smr_sim.servers.modbus import Registers

        registers = Registers(self._image, self._device, self._begin_scan)
        if self._modbus_port is not None:
            listener = self._listen(stack, "modbus", "modbus", self._modbus_port)
            stack.callback((await accept(listener, self.wire, registers.protocols(FramerType.SOCKET))).close)
        if path := self._serial_port:
            line = WireConnection(self.wire, registers.protocols(FramerType.RTU), serial=True)
            url = f"modbus-rtu://{os.path.abspath(path)}"
            try:
                port = await open_serial_port(self._config.device_at(self._device_name, url), line)
            except (OSError, ValueError) as error:
                raise InputError(f"{path}: cannot be opened as a serial port: {error}") from None
            stack.callback(port.close)
            self.urls["rtu"] = url

    async def _serve_opcua(self, stack: AsyncExitStack, port: int) -> None:
        from smr_sim.servers.opcua import OpcUaServer

        listener = self._listen(stack, "opcua", "opc.tcp", port)
        server = OpcUaServer(self._image, self._device, self._begin_scan)
        stack.push_async_callback(server.finish)
        stack.callback((await server.serve(listener, self.urls["opcua"], self.wire)).close)
        stack.callback(asyncio.create_task(server.publish()).cancel)
