"""Whether this machine holds a configuration's scan rate."""

import asyncio
from collections.abc import Iterator

from smr_edge.config.controller import Config
from smr_tools.board.paced import Run, paced

_WARM_UP_S = 1.0
_FEWEST_CYCLES = 3


async def measure(config: Config, duration_s: float) -> Run:
    """Run the controller against stand-in devices, with a console open, and measure its scans."""
    async with paced(config) as controller:
        await asyncio.sleep(_WARM_UP_S)
        return await controller.measure(max(duration_s, _FEWEST_CYCLES * config.period_s), console=True)


def describe(config: Config, run: Run) -> Iterator[str]:
    """The lines that `smr bench` prints for a measurement."""
    cost, (median_ms, high_ms, worst_ms) = run.cost, run.latencies_ms
    yield f"Cycles         {cost.scans} in {run.wall_s:.0f} s, {run.late} late ({run.late_share:.2%})"
    yield f"Read to write  median {median_ms:.1f} ms, p99 {high_ms:.1f} ms, worst {worst_ms:.1f} ms"
    yield f"Processor      {cost.scan_ms:.2f} ms a scan, {cost.cpu_s / run.wall_s:.1%} of one core"
    yield f"Memory         {cost.memory_mib:.0f} MiB"
    yield f"Controller     {run.doing} (the stand-in has no physics, so alarms are no fault)"
    devices = config.plant.devices.values()
    left_out = ["the devices' own reply times", "the network"]
    if any(device.endpoint.protocol == "rtu" for device in devices):
        left_out.append("the serial line")
    if any(device.security for device in devices):
        left_out.append("encryption")
    yield f"Not included   {', '.join(left_out)}"
