"""One moment of a run: what was true at the plant, and what the controller said."""

import math
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from smr_edge.core.decision import Decision, Plan
from smr_edge.core.findings import Margin, condition_of


class View(NamedTuple):
    """The controller's side, from a decision in this process or from another's `/api/status`."""

    authority: str
    state: str
    reason: str
    condition: str
    plan: Plan
    margins: tuple[Margin, ...]
    alarms: dict[str, str]  # the active ones, with their messages

    @classmethod
    def of_decision(cls, decision: Decision) -> "View":
        """The view of a controller in this process."""
        alarms = {alarm.name: alarm.message for alarm in decision.alarms if alarm.active}
        return cls(
            decision.authority,
            decision.state,
            decision.reason,
            condition_of(decision.recognition),
            decision.plan,
            decision.margins,
            alarms,
        )

    @classmethod
    def of_status(cls, status: Mapping[str, Any]) -> "View":
        """The view of a controller in another process, from its `/api/status`."""
        plan = {name: status["plan"][name] for name in Plan._fields}
        plan |= {
            "path": tuple(plan["path"]),
            "edges": tuple(plan["edges"]),
            "blocked": (*plan["blocked"].items(),),
        }
        margins = tuple(
            Margin._make(math.nan if margin[name] is None else margin[name] for name in Margin._fields)
            for margin in status["margins"]
        )
        alarms = {alarm["name"]: alarm["message"] for alarm in status["alarms"]}
        said = (status[key] for key in ("authority", "state", "reason", "condition"))
        return cls._make((*said, Plan(**plan), margins, alarms))


class Sample(NamedTuple):
    """The plant's true values and the controller's view, at one time of the scenario."""

    time_s: float
    truth: Mapping[str, float]
    view: View | None  # None while the controller is stopped


class LogLine(NamedTuple):
    """One line of a run's log."""

    time_s: float
    text: str
    is_trouble: bool = False  # an alarm, a fault or a trip


def changes(before: View | None, after: View | None, time_s: float) -> Iterator[LogLine]:
    """What a log would say between two views."""
    if after is None:
        return
    if before is None or before.authority != after.authority:
        yield LogLine(time_s, f"authority is {after.authority}")
    for name, message in after.alarms.items():
        if before is None or name not in before.alarms:
            yield LogLine(time_s, f"alarm {name}: {message}", is_trouble=True)
    for name in before.alarms if before else ():
        if name not in after.alarms:
            yield LogLine(time_s, f"cleared {name}")
    if before is None or (before.state, before.plan.edges[:1]) != (after.state, after.plan.edges[:1]):
        plan = after.plan
        if after.state == "transition" and plan.edges:
            yield LogLine(time_s, f"transition: {plan.edges[0]}, toward {plan.path[-1]} in {plan.mode} mode")
        else:
            yield LogLine(time_s, f"{after.state}: {after.reason}")
    if before and len(after.plan.blocked) > len(before.plan.blocked):
        known = dict(before.plan.blocked)
        for edge, why in after.plan.blocked:
            if edge not in known:
                yield LogLine(time_s, f"blocked {edge}: {why}")
