"""A pair of boxes at 100 Hz: both publish over MQTT, and the active one has a console open."""

import asyncio
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.speed.peers import broker
from benchmarks.standby.site import running_site
from smr_edge.config.api import Mqtt
from smr_edge.config.controller import Config
from smr_edge.core.errors import OperationError
from smr_sim.servers.image import ServedPlant
from smr_tools.board.paced import Paced, Run

_TOPIC = "benchmark"


async def scan_as_pair(
    config: Config, plant: ServedPlant, protocol: str, warm_up_s: float, duration_s: float
) -> dict[str, Run]:
    """The scans of the active box and of the standby. It is an error if they swap, or one sends no MQTT."""
    with TemporaryDirectory(prefix="smr-bench-") as name:
        folder = Path(name)
        async with broker(folder) as port:
            api = config.api.model_copy(update={"mqtt": Mqtt(url=f"mqtt://127.0.0.1:{port}", topic=_TOPIC)})
            config = config.model_copy(update={"api": api})
            async with running_site(plant, config, protocol, folder) as site:
                active, standby = await site.settled()
                await asyncio.sleep(warm_up_s)
                runs = await asyncio.gather(
                    Paced(config, active, [site.server]).measure(duration_s, console=True),
                    Paced(config, standby, []).measure(duration_s, console=False),
                )
                if await site.settled() != (active, standby):
                    raise OperationError("the standby took over")
                received = (folder / "broker.log").read_text()
                for box in (active, standby):
                    if f"Received PUBLISH from smr-edge-{box.status['controller_id']} " not in received:
                        raise OperationError("a box has published nothing over MQTT")
    return dict(zip(("active", "standby"), runs, strict=True))
