"""The manual's speed figures, each beside its baseline and its target."""

import asyncio
import subprocess
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import AsyncExitStack
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import NamedTuple

from benchmarks.speed import peers
from benchmarks.speed.layouts import COPIES, WidePlant, widened
from benchmarks.speed.rate import scan_as_pair
from smr_edge.config.controller import Config, load_config
from smr_edge.config.plant import with_url
from smr_edge.core.errors import OperationError
from smr_edge.core.text import aligned
from smr_sim.plant import Plant
from smr_tools.board.paced import MOST_LATE_SHARE, Cost, Run, first_decision_s, paced

PROTOCOLS = {"Modbus": "modbus://127.0.0.1", "OPC UA": "opc.tcp://127.0.0.1"}
_PROTOCOL_KEYS = {"Modbus": "modbus", "OPC UA": "opcua"}  # as the plant's server names them
_MOST_MIB = {"Modbus": 100, "OPC UA": 150}
_MOST_TIMES_BARE_LOOP = 1.5
_FAST_PERIOD_S = 0.01
_WARM_UP_S = 10.0
_STARTS = 5


class Row(NamedTuple):
    """One line of the speed table: a figure beside its baseline and its target."""

    measure: str
    figure: str
    baseline: str = ""
    target: str = ""
    met: bool = True


def table(rows: Iterable[Row]) -> str:
    cells = [(*row[:4], row.target and ("met" if row.met else "MISSED")) for row in rows]
    return aligned([("Measure", "smr-edge", "Baseline", "Target", ""), *cells])


def _reference(protocol: str, period_s: float = 0.1) -> Config:
    """It is told to go to half power, so that the sequencer and the guard have work to do."""
    changes = {
        "period_s": period_s,
        "plant": {"handshake": {"clock_tick_s": period_s}},
        "supervision": {"target": "half_power"},
    }
    config = load_config(None, changes)
    return config.model_copy(update={"plant": with_url(config.plant, PROTOCOLS[protocol])})


def _plant(config: Config) -> Plant:
    kind = Plant if len(config.plant.channels) < 10 * COPIES else WidePlant
    return kind(seed=1, step_s=config.period_s)


def _checked_in_control(run: Run) -> Run:
    if not run.doing.startswith("autonomous"):
        raise OperationError(f"the controller was not in control: {run.doing}")
    return run


def _ratio(measure: str, ours: Cost, name: str, baseline: Cost, most: float) -> Row:
    ratio = ours.scan_ms / baseline.scan_ms
    figure = f"{ours.scan_ms:.2f} ms, {ratio:.2f} times"
    return Row(measure, figure, f"{name} {baseline.scan_ms:.2f} ms", f"{most:g} times", ratio <= most)


async def _costs(
    duration_s: float, gateway: Path | None, folder: Path
) -> tuple[dict[str, Run], dict[str, Cost]]:
    """All run at once, so that all meet the same load on the machine."""
    configs = {protocol: _reference(protocol) for protocol in PROTOCOLS}
    wide = widened(configs["Modbus"], folder)
    configs |= {
        f"wide {name}": wide.model_copy(update={"plant": with_url(wide.plant, url)})
        for name, url in PROTOCOLS.items()
    }
    _plant(wide)  # loads the physics before any server has a client
    async with AsyncExitStack() as stack:
        enter = stack.enter_async_context
        others = {name: await enter(peers.bare_loop(configs[name])) for name in PROTOCOLS}
        if gateway:
            others["gateway"] = await enter(peers.thingsboard(configs["Modbus"], gateway))
        ours = {name: await enter(paced(config, _plant)) for name, config in configs.items()}
        await asyncio.sleep(_WARM_UP_S)
        runs, costs = await asyncio.gather(
            asyncio.gather(*(each.measure(duration_s, console=False) for each in ours.values())),
            asyncio.gather(*(each.measure(duration_s) for each in others.values())),
        )
    return dict(zip(ours, map(_checked_in_control, runs), strict=True)), dict(zip(others, costs, strict=True))


def cost_rows(duration_s: float, gateway: Path | None) -> Iterator[Row]:
    """Measure the processor time and memory of the controller, of a bare loop and of any gateway."""
    with TemporaryDirectory(prefix="smr-bench-") as folder:
        runs, others = asyncio.run(_costs(duration_s, gateway, Path(folder)))
    ours = {name: run.cost for name, run in runs.items()}
    if gateway:
        yield _ratio("CPU a scan, Modbus", ours["Modbus"], "gateway", others["gateway"], 0.4)
    for name in PROTOCOLS:
        yield _ratio(f"CPU a scan, {name}", ours[name], "bare loop", others[name], _MOST_TIMES_BARE_LOOP)
    for name in PROTOCOLS:
        yield _ratio(f"CPU with 380 channels, {name}", ours[f"wide {name}"], "38 channels", ours[name], 5)
    for name, most_mib in _MOST_MIB.items():
        used_mib, baseline = ours[name].memory_mib, f"bare loop {others[name].memory_mib:.0f} MiB"
        yield Row(f"Memory, {name}", f"{used_mib:.0f} MiB", baseline, f"{most_mib} MiB", used_mib <= most_mib)
        yield Row("  with 380 channels", f"{ours[f'wide {name}'].memory_mib:.0f} MiB")
    if gateway:
        yield Row("Memory of the gateway", "", f"{others['gateway'].memory_mib:.0f} MiB")
    for name, run in runs.items():
        yield Row(f"Controller, {name}", run.doing)


def _help_s() -> float:
    began_s = time.monotonic()
    subprocess.run([sys.executable, "-m", "smr_tools", "--help"], check=True, stdout=subprocess.DEVNULL)
    return time.monotonic() - began_s


def start_rows() -> Iterator[Row]:
    for name in PROTOCOLS:
        took_s = median(asyncio.run(first_decision_s(_reference(name), _plant)) for _ in range(_STARTS))
        yield Row(f"Start to first decision, {name}", f"{took_s:.2f} s", "", "2 s", took_s <= 2)
    took_s = median(_help_s() for _ in range(_STARTS))
    yield Row("smr --help", f"{took_s:.2f} s", "", "0.3 s", took_s <= 0.3)


def rate_rows(duration_s: float) -> Iterator[Row]:
    """One protocol after the other, because a pair with its plant and broker is already four processes."""
    for name, protocol in _PROTOCOL_KEYS.items():
        config = _reference(name, _FAST_PERIOD_S)
        runs = asyncio.run(scan_as_pair(config, _plant(config), protocol, _WARM_UP_S / 2, duration_s))
        _checked_in_control(runs["active"])
        for role, run in runs.items():
            late = f"{run.late} of {run.cost.scans:,}, {run.late_share:.3%}"
            target, met = f"under {MOST_LATE_SHARE:.1%}", run.late_share < MOST_LATE_SHARE
            yield Row(f"Late at 100 Hz, {name}, {role}", late, "", target, met)
            yield Row("  cycle: p50, p99, worst", ", ".join(f"{ms:.2f}" for ms in run.latencies_ms) + " ms")
            yield Row("  CPU a scan; memory", f"{run.cost.scan_ms:.2f} ms; {run.cost.memory_mib:.0f} MiB")
            yield Row("  controller", run.doing)
