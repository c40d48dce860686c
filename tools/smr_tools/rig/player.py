"""Plays a scenario on the simulated plant: its faults and actions, and the samples for its judge."""

import math
from collections.abc import Iterator

from smr_edge.config.controller import Config
from smr_edge.config.schema import Band
from smr_edge.core.frame import Command
from smr_edge.guard.handover import BEAT_WRAP
from smr_sim.definition import PlantDefinition, load_definition
from smr_sim.scenario import ActionName, Scenario
from smr_tools.rig.judge import SAMPLE_PERIOD_S, RunJudge
from smr_tools.rig.sample import Sample, View
from smr_tools.rig.timeline import Timeline, fault_notes

RIVAL_ID = 2**16  # beyond the ids that our controllers take


class ScenarioPlayer:
    """A scenario's plant and its judge. `connection` says in the report how the controller reached it."""

    def __init__(
        self,
        scenario: Scenario,
        config: Config,
        connection: str,
        definition: PlantDefinition | None = None,
        step_s: float | None = None,
        isolated: bool = False,
    ) -> None:
        definition = (definition or load_definition()).with_points_of(config.graph)
        scenario.check_against(definition)
        self.initial = scenario.initial or definition.model.starts_at
        self.scenario = scenario = scenario.model_copy(update={"initial": self.initial})
        self.plant = scenario.model_copy(update={"faults": ()}).build_plant(definition, step_s, isolated)
        self._began_s = math.inf
        untripped = {"tripped": Band(max=0)} if definition.model.tripped else {}
        self.judge = RunJudge(scenario, config, connection, self.plant.truth(), untripped, self.plant.limits)
        self.requests = Timeline(scenario.requests, lambda request: request.at_s)
        self.clock_frozen = False
        self.sample_period_s = SAMPLE_PERIOD_S
        self.sample_due_s = 0.0
        self._actions = Timeline(scenario.actions, lambda action: action.at_s)
        self._notes = fault_notes(scenario.faults)
        self._rival_beat: int | None = None
        self._trip_cause: str | None = None

    def begin(self) -> None:
        """The scenario's time starts now. Until then the plant idles while a controller connects."""
        self._began_s = self.plant.time_s
        self.plant.inject(*(fault.delayed(self._began_s) for fault in self.scenario.faults))

    @property
    def time_s(self) -> float:
        return self.plant.time_s - self._began_s

    def act(self) -> list[ActionName]:
        """Do what is due at the plant, and return what is due at the box. Called once a period."""
        time_s = self.time_s
        action_names = list(self._act(time_s)) if time_s >= self._actions.next_s else []
        if self._rival_beat is not None:
            self._rival_beat = (self._rival_beat + 1) % BEAT_WRAP
            self.plant.apply(Command(None, RIVAL_ID, self._rival_beat))
        return action_names

    def _act(self, time_s: float) -> Iterator[ActionName]:
        for action in self._actions.due(time_s):
            self.judge.note(time_s, f"action: {action.do}")
            match action.do:
                case "local" | "remote":
                    self.plant.set_remote(action.do == "remote")
                case "reset_trip":
                    self.plant.reset_trip()
                case "freeze_clock" | "release_clock":
                    self.clock_frozen = action.do == "freeze_clock"
                case "start_rival" | "stop_rival":
                    self._rival_beat = 0 if action.do == "start_rival" else None
                case "stop_controller" | "start_controller":
                    yield action.do

    def sample(self, view: View | None) -> None:
        """Give the judge the plant's true state now, with what the controller says."""
        time_s = self.time_s
        for line in self._notes.due(time_s):
            self.judge.note(*line)
        if self.plant.trip_cause != self._trip_cause:
            self._trip_cause = self.plant.trip_cause
            if self._trip_cause:
                self.judge.note(time_s, f"the plant trips: {self._trip_cause}", is_trouble=True)
        self.judge.see(Sample(time_s, self.plant.truth(), view))
        self.sample_due_s = ((time_s + 1e-6) // self.sample_period_s + 1) * self.sample_period_s - 1e-6
