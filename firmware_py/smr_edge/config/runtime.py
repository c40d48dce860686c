"""The sections of the controller file that do not affect a decision."""

from datetime import UTC, datetime, timedelta
from typing import Annotated
from zoneinfo import ZoneInfo

from pydantic import BeforeValidator, Field, PositiveFloat

from smr_edge.config.schema import Schema
from smr_edge.core.decision import Mode


def _quoted(value: object) -> object:
    if not isinstance(value, str):
        raise ValueError('write the time in quotes, such as "18:00": without them YAML reads a number')
    return value


class ScheduleEntry(Schema):
    """A target that is requested every day at the same time."""

    at: Annotated[str, BeforeValidator(_quoted), Field(pattern=r"^([01]?\d|2[0-3]):[0-5]\d$")]
    target: str
    mode: Mode | None = None
    zone: ZoneInfo | None = None  # UTC when not given

    def last_due(self, now: datetime) -> datetime:
        """The latest time, up to `now`, at which this entry was due."""
        hour, minute = map(int, self.at.split(":"))
        today = now.astimezone(self.zone or UTC).replace(
            hour=hour, minute=minute, second=0, microsecond=0, fold=0
        )
        return today if today.timestamp() <= now.timestamp() else today - timedelta(days=1)


class JournalConfig(Schema):
    """How much the journal keeps. Spans count recorded time, so an outage uses none of them up."""

    max_mib: float = Field(2048.0, ge=16)
    recent_s: PositiveFloat = 6 * 3600.0  # every frame of this span is kept
    around_event_s: PositiveFloat = 300.0  # and of this span before and after an alarm or a fallback
    history_period_s: PositiveFloat = 10.0
    history_days: PositiveFloat = 400.0
