"""One kill or one partition, judged by the plant's record of writes and by what the boxes then show."""

import asyncio
import random
import time
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Literal

from benchmarks.standby.heater import LEVELS, SPARE_EDGE, Heater
from benchmarks.standby.site import Site
from smr_edge.core.decision import Request
from smr_edge.core.errors import OperationError
from smr_tools.rig.boxes import OwnBox, wait_until

Kind = Literal["kill", "partition"]

_GIVE_UP_S = 30.0
_SURELY_STALE_S = 2.5  # a box that has been cut off for so long cannot have its peer's latest state
_LEAST_LOWERING = 15.0  # more than the dying box's own ramp could explain


@dataclass
class TakeoverOutcome:
    """What one trial showed."""

    protocol: str
    kind: Kind
    number: int
    acknowledged: int = 0  # requests whose reply said that the standby has them
    unconfirmed: int = 0  # and those whose reply said that it has not, or that got no reply
    requests_lost: int = 0
    overlaps: int = 0  # changes of writer at the plant, beyond the one that a kill calls for
    longest_silence_s: float = 0.0  # between two heartbeats
    takeover_s: float | None = None  # from the kill to the other box's first set points
    first_change: float | None = None  # of the set point, in that write
    must_stay_down: bool = False  # its target lay above a plant that only a person may raise
    unasked_rises: int = 0
    move_finished: bool | None = None  # None if no move was to be finished


def _settings_in(status: dict[str, Any]) -> dict[str, object]:
    plan = status["plan"]
    return {
        "target": plan["target"],
        "held": bool(status["held_by"]),
        "blocked": SPARE_EDGE in plan["blocked"],
    }


class TakeoverTrial:
    """Each is drawn from its own seed, so a run that is resumed makes the same choices."""

    def __init__(self, site: Site, heater: Heater, protocol: str, kind: Kind, number: int) -> None:
        self._site, self._heater = site, heater
        self._random = random.Random(f"{protocol} {kind} {number}")
        self._outcome = TakeoverOutcome(protocol, kind, number)
        self._possible: dict[str, list[object]] = {}  # for each setting, the values that the replies allow

    async def run(self) -> TakeoverOutcome:
        """Kill the active box or cut the pair's link during a request, and measure what follows."""
        heater, outcome = self._heater, self._outcome
        active, standby = await self._site.settled()
        self._possible = {name: [value] for name, value in _settings_in(active.status).items()}
        heater.writes, heater.unasked_rises = heater.writes[-1:], 0
        await self._request(active, "target")
        await asyncio.sleep(self._random.uniform(0, 1))
        # The failure strikes while another request is on its way, or soon after.
        requesting = asyncio.create_task(self._request(active, self._random.choice(list(self._possible))))
        await asyncio.sleep(self._random.uniform(0, self._random.choice([0.4, 1.5])))
        if outcome.kind == "kill":
            await self._kill(active, standby, requesting)
        else:
            await self._partition(active, standby, requesting)
        await self._site.settled()

        steps = list(pairwise(heater.writes))
        changes = sum(one.controller_id != other.controller_id for one, other in steps)
        outcome.overlaps = changes - (outcome.takeover_s is not None)
        outcome.longest_silence_s = max(other.at_s - one.at_s for one, other in steps)
        outcome.unasked_rises = heater.unasked_rises
        return outcome

    async def _request(self, box: OwnBox, setting: str) -> None:
        """Change one setting to another value, and note what the reply promises."""
        present = self._possible[setting][-1]
        if setting == "target":
            value: object = (name := self._random.choice([name for name in LEVELS if name != present]))
            order = {"action": "target", "subject": name}
            self._heater.allowed = max(self._heater.allowed, LEVELS[name])
        elif setting == "held":
            value, order = not present, {"action": "resume" if present else "hold"}
        else:
            value, order = not present, {"action": "unblock" if present else "block", "subject": SPARE_EDGE}
        self._possible[setting].append(value)
        reply = {}
        with suppress(OperationError):  # it was killed before it could answer
            if client := box.client:
                reply = await asyncio.to_thread(client.call, "POST", "/api/requests", order)
        if reply and not reply["accepted"]:
            raise OperationError(f"the active box refused {order}: {reply['message']}")
        if reply.get("on_standby"):
            self._possible[setting] = [value]
            self._outcome.acknowledged += 1
        else:
            self._outcome.unconfirmed += 1

    async def _check_settings(self, box: OwnBox) -> None:
        await box.poll()
        found = _settings_in(box.status)
        self._outcome.requests_lost += sum(found[name] not in self._possible[name] for name in found)

    async def _kill(
        self, active: OwnBox, standby: OwnBox, requesting: asyncio.Task[None], stale: bool = False
    ) -> None:
        heater, outcome, killed_s = self._heater, self._outcome, time.monotonic()
        dead_id = active.status["controller_id"]
        await active.stop(abruptly=True)
        await requesting
        # Half of the killed boxes are back at once, as under systemd, and race the standby for the plant.
        returning = asyncio.create_task(active.start()) if self._random.random() < 0.5 else None
        await asyncio.sleep(self._random.uniform(0.2, 2.0))
        if self._random.random() < 0.4 and heater.demand - LEVELS["low"] > _LEAST_LOWERING:
            heater.lower_locally(LEVELS["low"])
        elif stale:
            heater.allowed = heater.demand

        async def has_taken_over() -> bool:
            return heater.writes[-1].controller_id != dead_id and heater.writes[-1].change is not None

        await wait_until(has_taken_over, _GIVE_UP_S, lambda: f"no takeover: {standby.doing}")
        first = next(
            each for each in heater.writes if each.controller_id != dead_id and each.change is not None
        )
        outcome.takeover_s, outcome.first_change = first.at_s - killed_s, first.change
        await self._check_settings(standby)
        returning = returning or asyncio.create_task(active.start())
        await self._watch_move(standby)
        await returning

    async def _watch_move(self, box: OwnBox) -> None:
        """Let the move end. Where a rise is forbidden, leave time for one to show."""
        if box.status["held_by"]:
            await box.ask(Request("resume"))
        goal = LEVELS[box.status["plan"]["target"]]
        if goal > self._heater.allowed + 1e-3:
            self._outcome.must_stay_down = True
            await asyncio.sleep(2.0)
        elif goal != self._heater.demand:

            async def has_arrived() -> bool:
                return abs(self._heater.demand - goal) < 1e-3

            self._outcome.move_finished = False
            with suppress(OperationError):
                await wait_until(has_arrived, _GIVE_UP_S, lambda: "the move is not finished")
                self._outcome.move_finished = True

    async def _partition(self, active: OwnBox, standby: OwnBox, requesting: asyncio.Task[None]) -> None:
        """Cut both boxes off from each other. Most cuts are mended; in the others the active box dies."""
        ends_in_kill = self._random.random() < 0.3
        for relay in self._site.relays:
            relay.cut(self._random.choice(["silent", "reset"]))
        lasting = asyncio.create_task(
            asyncio.sleep(self._random.uniform(_SURELY_STALE_S if ends_in_kill else 0.2, 8))
        )
        await requesting
        if not lasting.done():
            requesting = asyncio.create_task(self._request(active, self._random.choice(list(self._possible))))
        await lasting
        if ends_in_kill:
            await self._kill(active, standby, requesting, stale=True)
        for relay in self._site.relays:
            relay.mend()
        if not ends_in_kill:
            await requesting
            await self._site.settled()
            await self._request(active, "blocked")  # once the standby has this, it must have all before it
            self._possible = {name: values[-1:] for name, values in self._possible.items()}
            await self._check_settings(standby)
