"""A user's own plant behind a PLC. Faults go in through tags, and its channels stand for the truth."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress
from typing import Literal, Self

from pydantic import NonNegativeFloat, model_validator

from smr_edge.config.controller import Config
from smr_edge.config.fieldbus import Address
from smr_edge.config.schema import Band, Name, Schema
from smr_edge.core.decision import Request
from smr_edge.core.errors import InputError, OperationError
from smr_edge.fieldbus.bus import Fieldbus
from smr_edge.fieldbus.tags import Tags
from smr_sim.faults import Fault
from smr_sim.scenario import ActionName, Scenario
from smr_tools.rig.boxes import OwnBox, own_box, wait_until
from smr_tools.rig.claims import at_point, require_exactly
from smr_tools.rig.judge import Outcome, RunJudge
from smr_tools.rig.sample import Sample
from smr_tools.rig.timeline import Timeline, fault_notes

BOX_ACTIONS = ("stop_controller", "start_controller")
_BLIND_S = 5.0


class OwnFault(Fault):
    """Its kind, target and severity mean whatever the user's plant makes of its tag."""

    @model_validator(mode="after")
    def _sound(self) -> Self:
        return self


class OwnPlantScenario(Scenario):
    """A scenario for the user's own server, whose faults may have any kind and severity."""

    faults: tuple[OwnFault, ...] = ()


class TagMap(Schema):
    """The file given with --tags."""

    version: Literal[1] = 1
    tags: dict[Name, Address] = {}  # each is read as a true value too
    faults: dict[str, Name] = {}  # "kind" or "kind:target", and the tag that takes its severity
    actions: dict[ActionName, dict[Name, float]] = {}
    restore: dict[Name, float] = {}  # written before and after each scenario; fault tags get 0
    prepare_s: NonNegativeFloat = 600.0  # how long the controller may take to move to `initial`

    @model_validator(mode="after")
    def _tags_exist(self) -> Self:
        written = [
            *self.faults.values(),
            *self.restore,
            *(tag for tags in self.actions.values() for tag in tags),
        ]
        for tag in written:
            if tag not in self.tags:
                raise ValueError(f"there is no tag named {tag!r}")
        return self

    def missing_for(self, scenario: Scenario) -> str | None:
        """Says which of the scenario's faults and actions have no tag, if any."""
        faults = [fault.key for fault in scenario.faults if fault.key not in self.faults]
        action_names = [a.do for a in scenario.actions if a.do and a.do not in (*self.actions, *BOX_ACTIONS)]
        return (
            f"no tag is mapped to {', '.join([*faults, *action_names])}" if faults or action_names else None
        )


class ExternalRun:
    """One scenario on the user's own server, which runs at `speed` times real time by its own clock."""

    def __init__(self, scenario: Scenario, config: Config, tag_map: TagMap, speed: float = 1.0) -> None:
        plant = config.plant
        if speed > 1 and not (plant.handshake and plant.handshake.clock):
            raise InputError(
                f"--speed: to follow a sped-up server, {plant.name} needs a `handshake.clock` point"
            )
        self._speed, self._wall_period_s = speed, config.period_s / speed
        self._scenario, self._config, self._map = scenario, config, tag_map
        self._names = [*plant.channel_index, *plant.setpoint_index]
        if taken := tag_map.tags.keys() & self._names:
            raise InputError(f"the tag {min(taken)!r} has the name of a channel or a set point")
        for name in (name for action in scenario.actions for name in action.write):
            require_exactly(name, tag_map.tags, "tag")
        trips = [
            limit for limit in config.supervision.limits.values() if limit.kind == "trip" and not limit.when
        ]
        untripped: dict[str, Band] = {limit.channel: limit for limit in trips}
        self._judge = RunJudge(scenario, config, "own plant", [*self._names, *tag_map.tags], untripped, {})
        self._initial = at_point(scenario.initial, config) if scenario.initial else None
        self._bus = Fieldbus(plant, config.period_s, speed)
        self._tags = Tags(plant, tag_map.tags)
        self._rest = dict.fromkeys(tag_map.faults.values(), 0.0) | tag_map.restore
        self._injected: dict[str, float] = {}
        self._actions = Timeline(scenario.actions, lambda action: action.at_s)
        self._requests = Timeline(scenario.requests, lambda request: request.at_s)
        self._notes = fault_notes(scenario.faults)

    async def run(self) -> Outcome:
        """Bring the plant to its start, play the scenario, and hand the plant back without its faults."""
        async with self._bus, self._tags, own_box(self._config, self._scenario.authority, self._speed) as box:
            errors = []
            try:
                await self._prepare(box)
                await self._play(box)
            except OperationError as error:
                errors.append(str(error))
            finally:
                errors += await self._leave(box)
        return self._judge.finish("; ".join(errors) or None)

    async def _read(self, box: OwnBox) -> Sample:
        """One scan of our own. A short silence is waited out, and is not held against the plant."""
        with suppress(TimeoutError):
            async with asyncio.timeout(_BLIND_S):
                while (frame := await self._bus.read()) and not all(self._bus.links().values()):
                    await asyncio.sleep(self._wall_period_s)
                truth = dict(zip(self._names, [*frame.values.tolist(), *frame.readbacks], strict=True))
                if frame.handshake.identity not in (None, self._config.plant.identity):
                    raise OperationError(f"the plant identifies itself as {frame.handshake.identity}")
                return Sample(frame.time_s, truth | await self._tags.read(), await box.poll())
        raise OperationError(f"the plant cannot be read: {'; '.join(f.message for f in self._bus.facts())}")

    async def _prepare(self, box: OwnBox) -> None:
        await self._read(box)
        await self._tags.write(self._rest)
        await box.start_and_connect()
        initial, name = self._initial, self._scenario.initial
        if initial is None or name is None or initial.test(await self._read(box)):
            return

        async def there() -> bool:
            sample = await self._read(box)
            return bool(initial.test(sample) and sample.view and sample.view.state == "steady")

        await box.ask(Request("target", name))
        await wait_until(there, self._map.prepare_s, lambda: f"not at {name}: {box.doing}")

    async def _play(self, box: OwnBox) -> None:
        began_s, time_s = (await self._read(box)).time_s, 0.0
        while time_s < self._scenario.duration_s:
            await asyncio.sleep(self._wall_period_s)
            sample = await self._read(box)
            time_s = sample.time_s - began_s
            self._judge.see(sample._replace(time_s=time_s))
            await self._inject(time_s)
            await self._act(box, time_s)
            for timed in self._requests.due(time_s):
                self._judge.answered(time_s, timed, await box.ask(timed.request))

    async def _inject(self, time_s: float) -> None:
        for line in self._notes.due(time_s):
            self._judge.note(*line)
        wanted: dict[str, float] = {}
        for fault in self._scenario.faults:
            tag = self._map.faults[fault.key]
            wanted[tag] = wanted.get(tag, 0.0) + fault.strength(time_s)
        await self._tags.write(
            {tag: value for tag, value in wanted.items() if self._injected.get(tag, 0) != value}
        )
        self._injected = wanted

    async def _act(self, box: OwnBox, time_s: float) -> None:
        for action in self._actions.due(time_s):
            self._judge.note(time_s, f"action: {action.do or action.write}")
            if action.do in BOX_ACTIONS:
                await (box.start() if action.do == "start_controller" else box.stop(abruptly=True))
            else:
                writes: Mapping[str, float] = self._map.actions[action.do] if action.do else action.write
                await self._tags.write(writes)

    async def _leave(self, box: OwnBox) -> list[str]:
        """Take the faults out and hand the plant over, so that its watchdog does not shut it down."""
        if not box.status:
            return []
        errors = []
        try:
            await self._tags.write(self._rest)
        except OperationError as error:
            errors.append(f"the plant was not restored: {error}")
        try:
            if box.client is None:  # the scenario stopped it
                await box.start_and_connect()
            await box.ask(Request("advisory"))
        except OperationError as error:
            errors.append(f"the plant was not handed over: {error}")
        return errors
