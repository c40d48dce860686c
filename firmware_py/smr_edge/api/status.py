"""The latest decision as plain data. It is built only when somebody asks, and once for each cycle."""

import json
import math
import time
from typing import Any

from smr_edge.config.plant import PlantConfig
from smr_edge.core.decision import Decision, Plan
from smr_edge.core.findings import Recognition, condition_of
from smr_edge.core.frame import Quality
from smr_edge.runtime.scan import Runtime
from smr_edge.supervision.sequencer import Sequencer

QUALITIES = {int(quality): quality.name.lower() for quality in Quality}
# The quality, for a historian, of a sensor that passes validation but that a detector blames.
SET_ASIDE = "set_aside"
# The scan counts as stopped when no cycle has completed for this many periods, and for this long.
_STALLED_PERIODS = 5
_STALLED_S = 2.0


def plain(value: Any) -> Any:
    """JSON types only: named tuples become objects, and a number that is not finite becomes None."""
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    if isinstance(value, tuple) and hasattr(value, "_asdict"):
        value = value._asdict()
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    return [plain(item) for item in value] if isinstance(value, list | tuple) else value


def encoded(content: object) -> bytes:
    return json.dumps(content, allow_nan=False, separators=(",", ":")).encode()


def for_historian(reading: dict[str, Any]) -> dict[str, Any]:
    """A channel of the status, with a set-aside sensor shown as a quality and without its value."""
    if reading["quality"] == "good" and reading.get("set_aside"):
        return {"value": None, "quality": SET_ASIDE}
    return reading


class StatusView:
    """Builds the body of `GET /api/status` from the latest decision.

    It is safe on another thread than the scan's, because the scan replaces a decision and never changes one.
    """

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._built_for: tuple[int, bool] | None = None
        self._status: dict[str, Any] = {}
        self._body: bytes | None = None

    @property
    def scanning(self) -> bool:
        runtime = self._runtime
        completed_s = runtime.timing.completed_s
        limit_s = max(_STALLED_S, _STALLED_PERIODS * runtime.wall_period_s)
        return completed_s is not None and time.monotonic() - completed_s < limit_s

    def status(self) -> dict[str, Any]:
        decision, scanning = self._runtime.decision, self.scanning
        key = (decision.cycle if decision else 0, scanning)
        if key != self._built_for:
            self._status, self._body, self._built_for = self._build(decision, scanning), None, key
        return self._status

    def body(self) -> bytes:
        status = self.status()
        self._body = self._body or encoded(status)
        return self._body

    def _completed_unix_s(self) -> float | None:
        """The box's clock at the end of the latest cycle."""
        completed_s = self._runtime.timing.completed_s
        return None if completed_s is None else time.time() - (time.monotonic() - completed_s)

    def _build(self, decision: Decision | None, scanning: bool) -> dict[str, Any]:
        runtime = self._runtime
        controller = runtime.session.controller
        config, frame = controller.config, runtime.frame
        absent = [math.nan] * len(config.plant.setpoints)
        # A scan that has stopped leaves its last findings behind, and they must not pass for current.
        live = decision if scanning else None
        alarms = decision.alarms if decision else ()
        demands = zip(
            config.plant.setpoints,
            frame.readbacks if frame and live else absent,
            live.setpoints if live else absent,
            strict=True,
        )
        return plain(
            {
                "cycle": decision.cycle if decision else 0,
                "time_s": decision and decision.time_s,
                "unix_s": self._completed_unix_s(),
                "scanning": scanning,
                "controller_id": controller.controller_id,
                "authority": decision.authority if decision else "advisory",
                "handed_over": runtime.session.handed_over,
                "pair": decision and decision.pair,
                "state": decision.state if decision else "starting",
                "reason": decision.reason if decision else "waiting for the plant",
                "advised": decision is not None and _is_advice(decision),
                "cause": decision.cause if decision else None,
                "held_by": decision.held_by if decision else None,
                "set_aside": live.set_aside if live else (),
                **_condition(config.classifier is not None, live.recognition if live else None),
                "plan": _plan(decision.plan if decision else Plan(), controller.supervisor.sequencer),
                "dispatch": decision.dispatch if decision else None,
                "margins": _margins(decision, scanning),
                "alarms": [alarm for alarm in alarms if alarm.active],
                "cleared_alarms": [alarm for alarm in alarms if not alarm.active],
                "anomalies": live.detection.anomalies if live else (),
                "residuals": live.detection.residuals if live else (),
                "stages": live.findings.reports if live else {},
                "setpoints": {point.name: {"plant": now, "demand": asked} for point, now, asked in demands},
                "links": runtime.bus.links(),
            }
        ) | {"channels": _channels(config.plant, decision, scanning)}


def _is_advice(decision: Decision) -> bool:
    """Whether the state names an action that the controller is not carrying out."""
    if decision.pair and decision.pair.peer_writes:  # the state is that of the other box
        return False
    return decision.authority == "advisory" and decision.state not in ("starting", "steady")


def _condition(configured: bool, recognition: Recognition | None) -> dict[str, object]:
    if recognition is None:
        condition = "unknown" if configured else condition_of(None)
        return {"condition": condition, "confidence": None, "nearest_condition": None}
    return {
        "condition": condition_of(recognition),
        "confidence": recognition.confidence,
        "nearest_condition": recognition.condition,
    }


def _plan(plan: Plan, sequencer: Sequencer | None) -> dict[str, object]:
    by_margins = sequencer.router.blocks["margin"] if sequencer else {}
    unblockable = [edge for edge, _ in plan.blocked if edge not in by_margins]
    return plan._asdict() | {"blocked": dict(plan.blocked), "unblockable": unblockable}


def _margins(decision: Decision | None, scanning: bool) -> object:
    margins = decision.margins if decision else ()
    if scanning:
        return margins
    return [
        margin._replace(status="unknown", estimate=math.nan, bound=math.nan, note="the scan has stopped")
        for margin in margins
    ]


def _channels(plant: PlantConfig, decision: Decision | None, scanning: bool) -> dict[str, dict[str, object]]:
    if decision is None or not scanning:
        quality = "stale" if decision else "missing"
        return {channel.name: {"value": None, "quality": quality} for channel in plant.channels}
    channels: dict[str, dict[str, object]] = {}
    readings = decision.readings
    for name, value, code in zip(
        plant.channel_index, readings.values.tolist(), readings.quality.tolist(), strict=True
    ):
        shown = {"value": plain(value) if code == Quality.GOOD else None, "quality": QUALITIES[code]}
        channels[name] = shown | {"estimate": plain(value)} if code == Quality.VIRTUAL else shown
    for name in decision.set_aside:
        channels[name]["set_aside"] = True
    return channels
