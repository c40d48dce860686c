"""Plant and controller take turns in one process. A seed gives the same run every time."""

import json
import math
from collections.abc import Callable, Iterable

from smr_edge.config.controller import Config
from smr_edge.config.plant import PlantConfig
from smr_edge.controller.controller import Controller
from smr_edge.core.decision import Authority, Decision, Inputs
from smr_edge.core.errors import InputError
from smr_edge.core.findings import Fact
from smr_edge.core.frame import Command, Frame
from smr_sim.building import probe_plant
from smr_sim.definition import PlantDefinition
from smr_sim.faults import LINK_FAULTS
from smr_sim.model import ModelFailure
from smr_sim.scenario import ActionName, Scenario, TimedRequest
from smr_tools.rig.command_log import CommandLog
from smr_tools.rig.judge import Outcome
from smr_tools.rig.links import ModelledLink
from smr_tools.rig.player import ScenarioPlayer
from smr_tools.rig.sample import View

ControllerFactory = Callable[[Config, Authority], Controller]
# A run of hours or days is judged this often, and at each of the controller's events.
LONG_RUN_SAMPLE_PERIOD_S = 10.0
_SHORTEST_CAMPAIGN_PERIOD_S = 1.0
_NO_INPUTS = Inputs()


def campaign_period_s(config: Config) -> float:
    """The scan period of sweeps and long runs, unless another is asked for."""
    return max(config.period_s, _SHORTEST_CAMPAIGN_PERIOD_S)


def _points(plant: PlantConfig) -> list[tuple[str, str]]:
    return [(point.name, point.unit) for point in (*plant.channels, *plant.setpoints)]


def require_same_points(read: PlantConfig, simulated: PlantConfig) -> None:
    if _points(read) != _points(simulated):
        raise InputError(
            f"lock-step needs the channels and set points of {simulated.name}, all and in order; "
            "to read fewer, use `smr hil --plant opcua` or `--plant modbus`"
        )


def check_lockstep(config: Config, definition: PlantDefinition) -> None:
    """Refuse, before any run, a controller that could not be in charge of this plant in lock-step."""
    if missing := config.missing_for_autonomy():
        raise InputError(missing)
    require_same_points(config.plant, probe_plant(definition).config)


class Lockstep:
    """One scenario, with the controller of `config` on the plant of `definition`, or the reference plant."""

    def __init__(
        self,
        scenario: Scenario,
        config: Config,
        definition: PlantDefinition | None = None,
        step_s: float | None = None,
        factory: ControllerFactory = Controller,
    ) -> None:
        self._scenario, self._config, self._factory = scenario, config, factory
        self.player = ScenarioPlayer(scenario, config, "lock-step", definition, step_s)
        self.player.begin()
        plant = self.player.plant
        require_same_points(config.plant, plant.config)
        self.controller = factory(config, scenario.authority)
        self.cycles = 0  # that have been run
        self.command_log: CommandLog | None = None  # set it to record what `repeat` needs
        self._running = True
        faulty = any(fault.kind in LINK_FAULTS for fault in scenario.faults)
        faulty |= any(action.do == "freeze_clock" for action in scenario.actions)
        self._link = ModelledLink(plant, config.period_s, scenario.seed) if faulty else None
        self._write = self._link.write if self._link else plant.apply

    def run(self, until: Callable[[Decision], bool] | None = None, end_s: float = math.inf) -> Outcome:
        """Run to the scenario's end, to `end_s`, or to the first sampled decision that `until` accepts.

        Another call goes on from there.
        """
        player, plant = self.player, self.player.plant
        last = math.ceil(min(self._scenario.duration_s, end_s) / self._config.period_s - 1e-6)
        error = None
        try:
            for cycle in range(self.cycles, last + 1):
                decision = self._scan(*self._begin_cycle())
                if self.command_log is not None:
                    self.command_log.add(decision.command if decision else None)
                if plant.time_s >= player.sample_due_s or (decision and decision.events) or cycle == last:
                    player.sample(View.of_decision(decision) if decision else None)
                    if until and decision and until(decision):
                        break
        except ModelFailure as stop:
            error = str(stop)
        return player.judge.finish(error)

    def repeat(self, commands: Iterable[Command | None]) -> None:
        """Take the plant and its link through cycles that were run before, with no controller and no judge.

        That brings any model back to where it was, although a model has no way to save its state.
        """
        for command in commands:
            self._begin_cycle()
            if command:
                self._write(command)

    def coast(self) -> Outcome:
        """Run to the end with the set points as they stand, which is quicker than with the controller."""
        self.player.plant.apply(Command(None, controller_id=0, heartbeat=0))  # disarms the watchdog
        self._running = False
        return self.run()

    def _begin_cycle(self) -> tuple[Frame, tuple[Fact, ...], tuple[TimedRequest, ...]]:
        """Let a period pass. Gives the scan's frame, the facts of its link, and the requests that are due."""
        player, plant = self.player, self.player.plant
        if self.cycles:
            plant.advance(self._config.period_s)
        self.cycles += 1
        for action_name in player.act():
            self._switch(action_name)
        time_s = plant.time_s
        due = tuple(player.requests.due(time_s)) if time_s >= player.requests.next_s else ()
        frame, facts = self._link.read(player.clock_frozen) if self._link else (plant.frame(), ())
        return frame, facts, due

    def _switch(self, action_name: ActionName) -> None:
        if action_name == "start_controller" and not self._running and self.controller.cycle:
            saved = json.loads(json.dumps(self.controller.snapshot()))
            self.controller = self._factory(self._config, self._scenario.authority)
            self.controller.restart(saved)
        self._running = action_name == "start_controller"

    def _scan(self, frame: Frame, facts: tuple[Fact, ...], due: tuple[TimedRequest, ...]) -> Decision | None:
        player, time_s = self.player, self.player.plant.time_s
        if not self._running:
            for timed in due:
                player.judge.answered(time_s, timed, None)
            return None
        inputs = Inputs(tuple(timed.request for timed in due), facts) if due or facts else _NO_INPUTS
        decision = self.controller.step(frame, inputs)
        if decision.command:
            self._write(decision.command)
        if due:
            for timed, reply in zip(due, decision.replies, strict=True):
                player.judge.answered(time_s, timed, reply)
        return decision
