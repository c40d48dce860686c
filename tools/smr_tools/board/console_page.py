"""The requests that an open console makes, without the browser."""

import asyncio
from collections.abc import Sequence

import aiohttp


async def poll(url: str, period_s: float, delay_s: float, answers: list[int]) -> None:
    """After `delay_s`, request the address repeatedly until cancelled. Append each status to `answers`."""
    await asyncio.sleep(delay_s)
    async with aiohttp.ClientSession() as session:
        while True:
            async with session.get(url) as response:
                await response.read()
                answers.append(response.status)
            await asyncio.sleep(period_s)


async def keep_page_open(url: str, trends: Sequence[str], answers: list[int], phase: float = 0.0) -> None:
    """Poll the API as an open console does, until cancelled. `answers` gathers the HTTP statuses.

    `phase` delays each first request by that share of its period, so that several pages are not in step.
    """
    shown = f"?channels={','.join(trends)}"
    periods_s = {
        "/api/status": 0.7,
        "/api/events": 2.0,
        f"/api/history{shown}": 4.0,
        f"/api/forecast{shown}": 2.0,
    }
    async with asyncio.TaskGroup() as page:
        for path, period_s in periods_s.items():
            page.create_task(poll(url + path, period_s, phase * period_s, answers))
