"""What the pair costs each box, with the reference configuration and the simulator in real time."""

import asyncio
import time
from pathlib import Path
from typing import NamedTuple

from benchmarks.standby.site import running_site
from smr_edge.config.controller import load_config
from smr_edge.config.plant import with_url
from smr_edge.core.decision import Request
from smr_sim.plant import Plant
from smr_tools.board.process import cpu_s
from smr_tools.rig.boxes import OwnBox, own_box

_WARM_UP_S = 10.0


class PairCost(NamedTuple):
    """Of one box."""

    cycles_per_s: float
    cpu_ms_per_cycle: float
    gb_per_day: float  # that the process sent to the disk; the file system adds its own bookkeeping


class _Counters(NamedTuple):
    at_s: float
    cycles: int
    cpu_s: float
    written_bytes: int


async def _counters(box: OwnBox) -> _Counters:
    await box.poll()
    fields = dict(line.split(": ") for line in Path(f"/proc/{box.pid}/io").read_text().splitlines())
    return _Counters(time.monotonic(), box.status["cycle"], cpu_s(box.pid), int(fields["write_bytes"]))


async def _costs(boxes: list[OwnBox], duration_s: float) -> list[PairCost]:
    await asyncio.sleep(_WARM_UP_S)
    before = [await _counters(box) for box in boxes]
    await asyncio.sleep(duration_s)
    costs = []
    for box, first in zip(boxes, before, strict=True):
        last = await _counters(box)
        elapsed_s, cycles = last.at_s - first.at_s, last.cycles - first.cycles
        written_gb = (last.written_bytes - first.written_bytes) / 1e9
        costs.append(
            PairCost(
                cycles / elapsed_s, 1e3 * (last.cpu_s - first.cpu_s) / cycles, written_gb / elapsed_s * 86400
            )
        )
    return costs


async def measure(period_s: float, duration_s: float, folder: Path) -> dict[str, PairCost]:
    """Both boxes during a move, side by side with a third that runs alone and only advises."""
    plant, config = Plant(), load_config(None, {"period_s": period_s})
    plant.advance(period_s)  # compiles now, and not in the first scan
    async with running_site(plant, config, "modbus", folder) as site:
        wired = config.model_copy(update={"plant": with_url(config.plant, site.plant_url)})
        async with own_box(wired, "advisory", 1.0) as alone:
            (active, standby), _ = await asyncio.gather(site.settled(), alone.start_and_connect())
            for box in (active, alone):
                await box.ask(Request("target", "half_power"))
            costs = await _costs([active, standby, alone], duration_s)
    return dict(zip(("active", "standby", "alone, advisory"), costs, strict=True))
