from typing import TYPE_CHECKING, Annotated

import typer

from smr_tools.commands._options import SimulatedConfigOption

if TYPE_CHECKING:
    from smr_sim.servers.server import PlantServer


def command(
    scenario: Annotated[
        str | None,
        typer.Argument(help="A scenario's file or name; a steady plant by default."),
    ] = None,
    config: SimulatedConfigOption = None,
    opcua_port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes a free port.")] = 4840,
    modbus_port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes a free port.")] = 5020,
    serial_port: Annotated[str | None, typer.Option(help="Serve Modbus RTU on this serial port too.")] = None,
    speed: Annotated[
        float, typer.Option(help="Above 1, the plant waits for each scan of a controller.")
    ] = 1.0,
    wait: Annotated[
        float, typer.Option(min=0.01, max=3600, help="How many seconds a sped-up plant waits for a scan.")
    ] = 2.0,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    writable: Annotated[
        bool | None,
        typer.Option(
            "--writable/--read-only", help="Take set points from any client. By default only on loopback."
        ),
    ] = None,
    duration: Annotated[float | None, typer.Option(min=0, help="Stop after this many plant seconds.")] = None,
) -> None:
    """Serve a simulated plant over OPC UA and Modbus."""
    import asyncio
    import math
    from contextlib import closing

    from smr_edge.config.controller import load_config
    from smr_sim.definition import load_definition
    from smr_sim.scenario import Scenario, load_scenario
    from smr_sim.servers.server import PlantServer, protocols_of

    chosen = load_scenario(scenario) if scenario else Scenario()
    plant = chosen.build_plant(load_definition(config), isolated=True)
    protocols = protocols_of(plant.config)
    if chosen.requests or chosen.actions:
        print("Only the scenario's plant and faults are served; `smr hil` plays its requests and actions.")
    server = PlantServer(
        plant,
        plant.config,
        period_s=load_config(config).period_s,
        speed=speed,
        host=host,
        opcua_port=opcua_port if "opcua" in protocols else None,
        modbus_port=modbus_port if "modbus" in protocols else None,
        serial_port=serial_port,
        writable=writable,
        wait_s=wait,
    )
    with closing(plant):
        asyncio.run(_serve(server, math.inf if duration is None else duration, wait))
    timing = server.timing
    print(f"Stopped at {plant.time_s:.1f} s in condition {plant.label()}, after {timing.scans} scans.")
    if timing.beats:
        median_ms, worst_ms = 1e3 * timing.latency_s(0.5), 1e3 * timing.worst_s
        print(f"Read to write: median {median_ms:.2f} ms, worst {worst_ms:.2f} ms.")
        print(f"Missed cycles: {timing.missed_cycles}.")


async def _serve(server: "PlantServer", until_s: float, wait_s: float) -> None:
    import asyncio
    import signal

    async with server:
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, server.stop)
        for name, url in server.urls.items():
            print(f"{name:<7}{url}")
        access = "Set points are writable" if server.writable else "Read-only (see --writable)"
        print(f"{access}. Ctrl-C stops the plant.", flush=True)
        await server.run(until_s, wait_s)
