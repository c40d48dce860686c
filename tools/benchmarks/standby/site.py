"""A served plant, two `smr run` processes, and a relay in front of each for its peer to dial."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from urllib.parse import urlsplit

from benchmarks.relay import Relay
from smr_edge.api.tokens import create_token, token_path
from smr_edge.config.controller import Config, write_config
from smr_sim.servers.image import ServedPlant
from smr_sim.servers.server import PlantServer
from smr_tools.rig.boxes import START_S, OwnBox, wait_until

_POLL_S = 0.15


@dataclass
class Site:
    """The two boxes of a pair, and the relays through which each reaches the other."""

    server: PlantServer
    plant_url: str
    boxes: list[OwnBox]
    relays: list[Relay]

    async def settled(self) -> tuple[OwnBox, OwnBox]:
        """Start what is not running, and wait for a healthy pair. Returns the active box and the standby."""
        await asyncio.gather(*(box.start() for box in self.boxes))

        async def is_healthy() -> bool:
            await asyncio.sleep(_POLL_S)
            for box in self.boxes:
                await box.poll()
            active, standby = (box.status for box in self._by_authority())
            return (
                active["authority"] == "autonomous"
                and active["pair"]["peer_role"] == "standby"
                and bool(standby["pair"] and standby["pair"]["peer_writes"])
            )

        await wait_until(is_healthy, START_S, lambda: f"there is no healthy pair: {self.boxes[0].doing}")
        return self._by_authority()

    def _by_authority(self) -> tuple[OwnBox, OwnBox]:
        first, second = self.boxes
        return (first, second) if first.status["authority"] == "autonomous" else (second, first)


def _port_of(boxes: list[OwnBox], index: int) -> int | None:
    client = boxes[index].client
    return urlsplit(client.url).port if client else None


@asynccontextmanager
async def running_site(
    plant: ServedPlant, config: Config, protocol: str, folder: Path
) -> AsyncIterator[Site]:
    """The plant runs in real time. The boxes, whose files are under `folder`, have yet to be started."""
    config_file = folder / "controller.yaml"
    homes = [folder / "a", folder / "b"]
    tokens = [token_path(home / "state", "operator", "peer") for home in homes]
    for token in tokens:
        token.parent.mkdir(parents=True)
        create_token(token)
    write_config(config, config_file)
    ports = {name: 0 if protocol == name else None for name in ("modbus", "opcua")}
    async with AsyncExitStack() as stack:
        server = PlantServer(
            plant, config.plant, config.period_s, modbus_port=ports["modbus"], opcua_port=ports["opcua"]
        )
        await stack.enter_async_context(server)
        stack.callback(asyncio.create_task(server.run()).cancel)
        boxes: list[OwnBox] = []
        relays = [await stack.enter_async_context(Relay(partial(_port_of, boxes, index))) for index in (0, 1)]
        for home, relay, token in zip(homes, reversed(relays), reversed(tokens), strict=True):
            options = {
                "--plant": server.urls[protocol],
                "--authority": "autonomous",
                "--http-port": 0,
                "--state-dir": home / "state",
                "--peer": f"http://127.0.0.1:{relay.port}",
                "--peer-token-file": token,
            }
            words = [word for option in options.items() for word in option]
            boxes.append(OwnBox(home, ["smr_tools", "run", config_file, *words]))
            stack.push_async_callback(boxes[-1].stop)
        yield Site(server, server.urls[protocol], boxes, relays)
