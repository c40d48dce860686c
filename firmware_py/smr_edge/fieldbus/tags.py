"""A few more points on the plant's devices, outside the scan, such as a test rig's fault switches."""

import asyncio
import math
import time
from collections.abc import Mapping
from typing import Self

from smr_edge.config.fieldbus import Address
from smr_edge.config.plant import PlantConfig
from smr_edge.core.errors import InputError, OperationError
from smr_edge.fieldbus.link import FIRST_RETRY_S, Link, links_for

_READ_TIMEOUT_S = 3.0


class Tags:
    """Reads and writes named points over connections of its own. Use it with `async with`.

    Like the scan, it writes only to a device whose identity matches.
    """

    def __init__(self, plant: PlantConfig, addresses: Mapping[str, Address]) -> None:
        self._plant = plant
        try:
            tags = [plant.tag("tag", name, address) for name, address in addresses.items()]
            devices = {tag.device for tag in tags}
            tags += [tag for tag in plant.tags() if tag.role == "identity" and tag.device in devices]
        except ValueError as error:
            raise InputError(str(error)) from None
        self._links = links_for(plant, tags)
        self._places = {
            tag.name: (link, slot)
            for link in self._links
            for slot, tag in enumerate(link.tags)
            if tag.role == "tag"
        }

    async def __aenter__(self) -> Self:
        for link in self._links:
            link.start()
        for link in self._links:
            await link.tried.wait()
        return self

    async def __aexit__(self, *_: object) -> None:
        await asyncio.gather(*(link.stop() for link in self._links))

    async def read(self) -> dict[str, float]:
        """Every tag's value; NaN where the device refused it."""
        samples = {link: await _sample(link) for link in self._links}
        values = {}
        for name, (link, slot) in self._places.items():
            value = link.tags[slot].value(samples[link][slot])
            values[name] = value if math.isfinite(value) else math.nan
        return values

    async def write(self, values: Mapping[str, float]) -> None:
        """Write values by tag name. Raises an OperationError if the device is absent or refuses."""
        writes: dict[Link, dict[int, float]] = {}
        for name, value in values.items():
            link, slot = self._places[name]
            try:
                self._plant.tag("tag", name, link.tags[slot].address, written=True)
            except ValueError as error:
                raise InputError(str(error)) from None
            writes.setdefault(link, {})[slot] = value
        for link, numbers in writes.items():
            await _sample(link)  # reads the identity
            if problem := await link.write(numbers):
                raise OperationError(f"{link.device.url}: {problem}")


async def _sample(link: Link) -> list[float]:
    """Read a link, retrying for a few seconds."""
    # A PLC may have closed a connection that was idle.
    give_up_s = time.monotonic() + _READ_TIMEOUT_S
    while (sample := await link.read()) is None:
        if time.monotonic() > give_up_s:
            raise OperationError(f"{link.device.url}: {link.problem}")
        await asyncio.sleep(FIRST_RETRY_S)
    return sample
