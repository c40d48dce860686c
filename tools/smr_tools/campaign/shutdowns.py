"""How campaigns and sweeps judge the shutdown of a healthy plant."""

from collections.abc import Collection

from smr_edge.core.decision import Decision


def decision_in_words(decision: Decision) -> str:
    why = f"{decision.cause}: {decision.reason}" if decision.cause else decision.reason
    return f"{decision.state} at {decision.time_s:.0f} s ({why})"


def is_precaution(decision: Decision, failed_channels: Collection[str | None]) -> bool:
    """Whether this is a shutdown whose alarm says that a failed instrument could be its whole cause."""
    rests_on = [name for alarm in decision.alarms if alarm.name == decision.cause for name in alarm.rests_on]
    return decision.state == "shutdown" and any(name in failed_channels for name in rests_on)
