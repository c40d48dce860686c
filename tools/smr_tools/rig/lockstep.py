"""Plant and controller take turns in one process. A seed gives the same run every time."""

import json
import math
from collections.abc import Callable

from smr_edge.config.controller import Config
from smr_edge.config.plant import PlantConfig
from smr_edge.controller.controller import Controller
from smr_edge.core.decision import Authority, Decision, Inputs
from smr_edge.core.errors import InputError
from smr_edge.core.findings import Fact
from smr_sim.building import probe_plant
from smr_sim.definition import PlantDefinition
from smr_sim.faults import LINK_FAULTS
from smr_sim.model import ModelFailure
from smr_sim.scenario import ActionName, Scenario
from smr_tools.rig.judge import Outcome
from smr_tools.rig.links import ModelledLink
from smr_tools.rig.player import ScenarioPlayer
from smr_tools.rig.sample import View

ControllerFactory = Callable[[Config, Authority], Controller]
_NO_INPUTS = Inputs()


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
        self._running = True
        faulty = any(fault.kind in LINK_FAULTS for fault in scenario.faults)
        faulty |= any(action.do == "freeze_clock" for action in scenario.actions)
        self._link = ModelledLink(plant, config.period_s, scenario.seed) if faulty else None

    def run(self, until: Callable[[Decision], bool] | None = None, end_s: float = math.inf) -> Outcome:
        """Run to the scenario's end, to `end_s`, or to the first sampled decision that `until` accepts."""
        player, plant, period_s = self.player, self.player.plant, self._config.period_s
        cycles = math.ceil(min(self._scenario.duration_s, end_s) / period_s - 1e-6)
        error = None
        try:
            for cycle in range(cycles + 1):
                if cycle:
                    plant.advance(period_s)
                for action_name in player.act():
                    self._switch(action_name)
                decision = self._scan()
                if plant.time_s >= player.sample_due_s or (decision and decision.events) or cycle == cycles:
                    player.sample(View.of_decision(decision) if decision else None)
                    if until and decision and until(decision):
                        break
        except ModelFailure as stop:
            error = str(stop)
        return player.judge.finish(error)

    def _switch(self, action_name: ActionName) -> None:
        if action_name == "start_controller" and not self._running and self.controller.cycle:
            saved = json.loads(json.dumps(self.controller.snapshot()))
            self.controller = self._factory(self._config, self._scenario.authority)
            self.controller.restart(saved)
        self._running = action_name == "start_controller"

    def _scan(self) -> Decision | None:
        player, plant, link = self.player, self.player.plant, self._link
        time_s = plant.time_s
        due = tuple(player.requests.due(time_s)) if time_s >= player.requests.next_s else ()
        facts: tuple[Fact, ...]
        frame, facts = link.read(player.clock_frozen) if link else (plant.frame(), ())
        if not self._running:
            for timed in due:
                player.judge.answered(time_s, timed, None)
            return None
        inputs = Inputs(tuple(timed.request for timed in due), facts) if due or facts else _NO_INPUTS
        decision = self.controller.step(frame, inputs)
        if decision.command:
            (link.write if link else plant.apply)(decision.command)
        if due:
            for timed, reply in zip(due, decision.replies, strict=True):
                player.judge.answered(time_s, timed, reply)
        return decision
