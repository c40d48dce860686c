"""Runs the demo's scenario in the rig, with the simulator here and the controller in a second process."""

import asyncio
from contextlib import suppress

from rich.console import Console
from rich.live import Live

from smr_edge.config.controller import load_config
from smr_edge.core.errors import OperationError
from smr_sim.scenario import load_scenario, shipped_scenarios
from smr_tools.demo.display import Display
from smr_tools.demo.interventions import Interventions
from smr_tools.desktop import open_in_browser
from smr_tools.fault_panel.injector import serve_injector
from smr_tools.rig.boxes import OwnBox, own_box
from smr_tools.rig.judge import Outcome
from smr_tools.rig.sockets import BusProtocol, SocketRun

_REFRESH_S = 0.25
_LEAST_LIMIT_S = 170.0


async def _offer_console(box: OwnBox, display: Display, browser: bool) -> None:
    while box.client is None:
        await asyncio.sleep(_REFRESH_S)
    with suppress(OperationError):  # the run itself reports a controller that has gone
        display.say(f"Operator console: {await asyncio.to_thread(box.client.sign_in_link)}")
        if browser:
            await asyncio.to_thread(open_in_browser, await asyncio.to_thread(box.client.sign_in_link))


async def _keep_showing(display: Display, live: Live | None) -> None:
    while True:
        display.print_news()
        if live:
            live.update(display.panel(), refresh=True)
        await asyncio.sleep(_REFRESH_S)


async def show(duration_s: float, protocol: BusProtocol, browser: bool) -> tuple[Outcome, list[str]]:
    """Run the demo, and return its outcome and what a person did to it meanwhile.

    The scenario always runs to its end, so a slow machine takes longer than `duration_s`, up to a limit.
    """
    scenario = load_scenario(shipped_scenarios()["demo"])
    speed = max(scenario.duration_s / duration_s, 1.0)
    scenario = scenario.model_copy(update={"duration_s": max(scenario.duration_s, duration_s)})
    run = SocketRun(scenario, load_config(None, scenario.controller), protocol, speed)
    console = Console(highlight=False)
    display = Display(console, run.player.judge)
    interventions = Interventions(run.player)
    async with (
        run.server,
        own_box(run.wired_config(), "autonomous", speed, fault_panel=True) as box,
        serve_injector(run.player.plant, box.state_dir, interventions.note_change),
    ):
        display.say(scenario.description, "bold")
        display.say(f"The simulator serves {run.url} at up to {speed:.3g} times real time.")
        limit_s = max(_LEAST_LIMIT_S, 2 * duration_s)
        with Live(console=console, auto_refresh=False, transient=not console.is_terminal) as live:
            background = [
                asyncio.create_task(_offer_console(box, display, browser and console.is_terminal)),
                asyncio.create_task(_keep_showing(display, live if console.is_terminal else None)),
            ]
            try:
                outcome = await asyncio.wait_for(run.with_own_controller(box), limit_s)
            except TimeoutError:
                outcome = run.player.judge.finish(
                    f"not finished within {limit_s:g} s; try a longer --duration"
                )
            finally:
                for task in background:
                    task.cancel()
            display.print_news()
        by_hand = interventions.in_words(box.state_dir)
    display.summarise(outcome, by_hand)
    return outcome, by_hand
