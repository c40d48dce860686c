"""What is to come: the preview of a target, and the forecast for the trends."""

import asyncio
from collections.abc import Sequence

import numpy as np

from smr_edge.api.status import plain
from smr_edge.api.threads import ScanLoop
from smr_edge.controller.preview import PreviewStart, RoutePreview
from smr_edge.core.decision import Decision
from smr_edge.core.errors import OperationError
from smr_edge.core.frame import Floats
from smr_edge.forecast.plant import PlantForecaster, Present
from smr_edge.runtime.scan import Runtime
from smr_edge.stages.forecast import ForecastStage
from smr_edge.supervision.situation import Situation


class Previewer:
    """Takes what it needs between two cycles, and computes on another thread."""

    def __init__(self, runtime: Runtime, scan_loop: ScanLoop) -> None:
        self._runtime, self._scan_loop = runtime, scan_loop
        self._routes: RoutePreview | None = None
        self._previewing = asyncio.Lock()

    async def preview(self, target: str) -> dict[str, object]:
        """The route to a target in each mode, from where the plant is now. Nothing is requested."""
        config = self._runtime.session.controller.config
        if config.graph is None:
            raise OperationError("no graph is configured")
        target = await self._scan_loop.call(
            lambda: self._runtime.session.controller.supervisor.point_of(target)
        )
        async with self._previewing:
            start, caution = await self._scan_loop.call(self._start)
            self._routes = self._routes or RoutePreview(config, config.graph)
            modes = await asyncio.to_thread(self._routes.options, start, target)
        return {"target": target, "caution": caution, "modes": plain(modes)}

    async def forecast(self, names: Sequence[str]) -> dict[str, object]:
        """The body of `GET /api/forecast`. A point that is not forecast, or has no reading, is left out."""
        if (planned := await self._scan_loop.call(self._planned)) is None:
            return {"time_s": None, "ahead_s": [], "series": {}}
        time_s, plant, present, plan = planned
        forecast = plant.ahead(present, plan[None])
        values, width = (
            np.where(forecast.outside[0, :, None], np.nan, forecast.values[0]),
            forecast.half_width[0],
        )
        bands = {
            name: (values[:, column], width[:, column])
            for name, column in plant.column.items()
            if present.read[column] and not plant.discrete[column]
        }
        for name, index in self._runtime.session.controller.config.plant.setpoint_index.items():
            bands[name] = (plan[np.array(plant.layout.steps) - 1, index], np.zeros(len(values)))
        series = {
            name: {
                "values": middle.tolist(),
                "lower": (middle - half).tolist(),
                "upper": (middle + half).tolist(),
            }
            for name, (middle, half) in bands.items()
            if name in names
        }
        return plain({"time_s": time_s, "ahead_s": plant.horizons_s.tolist(), "series": series})

    def _stage(self) -> ForecastStage | None:
        stage = self._runtime.session.controller.pipeline.stages.get(ForecastStage.name)
        return stage if isinstance(stage, ForecastStage) else None

    def _planned(self) -> tuple[float, PlantForecaster, Present, Floats] | None:
        stage, decision = self._stage(), self._runtime.decision
        if not (decision and stage and stage.plant and stage.present):
            return None
        plan = stage.plan_ahead(stage.present, decision.findings.planned, decision.time_s)
        return decision.time_s, stage.plant, stage.present, plan

    async def on_taking_control(self) -> str:
        """One sentence on what the controller would do next if it were given control now."""
        return await self._scan_loop.call(lambda: self._runtime.session.controller.supervisor.next_step())

    def _start(self) -> tuple[PreviewStart, str | None]:
        decision, frame = self._runtime.decision, self._runtime.frame
        supervisor = self._runtime.session.controller.supervisor
        if not (decision and frame and supervisor.sequencer):
            raise OperationError("the plant has not been read yet")
        values, in_control = decision.readings.values.tolist(), decision.authority == "autonomous"
        time_s = decision.time_s + self._runtime.session.controller.pair.state.offset_s
        now = Situation(time_s, 0.0, values, values, frame.readbacks, decision.recognition, in_control)
        stage = self._stage()
        lookahead, present = (stage.lookahead, stage.present) if stage else (None, None)
        return PreviewStart(supervisor.sequencer.snapshot(), now, lookahead, present), _caution(
            decision, supervisor.may_increase
        )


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
