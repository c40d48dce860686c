"""What a target would lead to. A copy of the sequencer plans it, so that asking changes no decision."""

import math
from typing import get_args

from smr_edge.api.threads import ScanLoop
from smr_edge.config.graph import WEIGHT_OF_MODE
from smr_edge.core.decision import Decision, Mode
from smr_edge.core.errors import OperationError
from smr_edge.core.state import Snapshot
from smr_edge.runtime.scan import Runtime
from smr_edge.supervision.sequencer import Sequencer
from smr_edge.supervision.situation import Situation


class Previewer:
    def __init__(self, runtime: Runtime, scan_loop: ScanLoop) -> None:
        self._runtime, self._scan_loop = runtime, scan_loop
        self._sequencer: Sequencer | None = None

    async def preview(self, target: str) -> dict[str, object]:
        config = self._runtime.session.controller.config
        if config.graph is None:
            raise OperationError("no graph is configured")
        target = await self._scan_loop.call(
            lambda: self._runtime.session.controller.supervisor.point_of(target)
        )
        state, now, caution = await self._scan_loop.call(self._present)
        sequencer = self._sequencer = self._sequencer or Sequencer(config, config.graph, lambda _: None)
        modes = {mode: _route(sequencer, state, now, target, mode) for mode in get_args(Mode)}
        return {"target": target, "caution": caution, "modes": modes}

    async def on_taking_control(self) -> str:
        """One sentence on what the controller would do next if it were given control now."""
        return await self._scan_loop.call(lambda: self._runtime.session.controller.supervisor.next_step())

    def _present(self) -> tuple[Snapshot, Situation, str | None]:
        decision, frame = self._runtime.decision, self._runtime.frame
        supervisor = self._runtime.session.controller.supervisor
        if not (decision and frame and supervisor.sequencer):
            raise OperationError("the plant has not been read yet")
        values, in_control = decision.readings.values.tolist(), decision.authority == "autonomous"
        time_s = decision.time_s + self._runtime.session.controller.pair.state.offset_s
        now = Situation(time_s, 0.0, values, values, frame.readbacks, decision.recognition, in_control)
        return supervisor.sequencer.snapshot(), now, _caution(decision, supervisor.may_increase)


def _caution(decision: Decision, may_increase: bool) -> str | None:
    """What would keep the plant from setting out at once, if anything would."""
    if decision.pair and decision.pair.role == "standby":
        return "this box is the standby, and takes no requests"
    if decision.state == "shutdown":
        return "a shutdown is latched, and a target is refused until it is reset"
    if decision.authority == "advisory":
        return "in advisory authority the path is only advice, and nothing is written"
    if decision.state == "run_back":
        return "the plant will not move toward it until the run-back ends"
    if decision.held_by is not None:
        return "the plant will not move toward it until the requested hold is lifted"
    if decision.state == "hold":
        return "an alarm holds the plant; it may come down if its readings allow, but it will not go up"
    return None if may_increase else "an alarm refuses any increase for now"


def _route(
    sequencer: Sequencer, state: Snapshot, now: Situation, target: str, mode: Mode
) -> dict[str, object]:
    sequencer.restore(state)
    sequencer.state.blocks_due_s = math.inf  # keep the blocks that the real sequencer found
    sequencer.state.tally = None
    sequencer.set_target(target, mode)
    sequencer.withhold(False)  # the preview is of a person's request
    sequencer.plan_if_due(now, [])
    plan, problem, weight = sequencer.plan, sequencer.state.no_route, sequencer.router.planner.weight
    if sequencer.state.unlocated:
        return {
            "path": [],
            "edges": [],
            "reaches": False,
            "problem": sequencer.state.unlocated,
            "costs": None,
        }
    costs = dict.fromkeys(WEIGHT_OF_MODE.values(), 0.0)
    for edge, share in zip(plan.edges, sequencer.shares_left(now.current), strict=True):
        for other, name in WEIGHT_OF_MODE.items():
            costs[name] += share * weight(edge, other)
    reaches = problem is None
    return {
        "path": plan.path,
        "edges": plan.edges,
        "reaches": reaches,
        "problem": problem,
        "costs": costs,
    }
