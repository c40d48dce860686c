"""The supervisor's and the guard's sections of the controller file."""

from enum import IntEnum
from typing import Literal

from pydantic import Field, PositiveFloat

from smr_edge.config.schema import Band, Name, Schema
from smr_edge.core.decision import Mode, Priority


class Level(IntEnum):
    """Consequences in rising order. The highest one among the active alarms rules."""

    warn = 0
    refuse_increase = 1
    hold = 2
    run_back = 3
    shutdown = 4


class Rule(Schema):
    """One row of the consequence table."""

    consequence: Literal["warn", "refuse_increase", "hold", "run_back", "shutdown"] = "warn"
    priority: Priority = "low"
    delay_s: float = Field(0.0, ge=0)  # the fact must last this long to raise the alarm
    clear_s: float = Field(10.0, ge=0)  # and be gone this long to clear it
    latch: bool = False  # stays until a reset; a shutdown always does
    suppresses: tuple[str, ...] = ()  # kinds of later alarms that only echo this one; their consequences stay


_ECHOES = ("anomaly", "sensor_failed", "stale_input", "unknown_condition", "unlocated", "margin_unknown")

DEFAULT_RULES = {
    "trip": Rule(consequence="shutdown", priority="high", suppresses=(*_ECHOES, "limit")),
    "accident": Rule(consequence="shutdown", priority="high", suppresses=(*_ECHOES, "limit")),
    "shutdown_requested": Rule(consequence="shutdown", priority="medium", suppresses=_ECHOES),
    "run_back_expired": Rule(consequence="shutdown", priority="high"),
    "hold_expired": Rule(consequence="run_back", priority="high", clear_s=0),
    "margin_exceeded": Rule(consequence="run_back", priority="high", delay_s=2),
    "link_lost": Rule(consequence="hold", priority="high", delay_s=1, suppresses=(*_ECHOES, "write_failed")),
    "stale_input": Rule(consequence="hold", priority="medium", delay_s=3),
    "state_lost": Rule(consequence="hold", priority="high", latch=True),
    "run_back_limit": Rule(consequence="refuse_increase", priority="high", latch=True),
    "stage_failed": Rule(consequence="refuse_increase", priority="high", clear_s=60),
    "margin_unknown": Rule(consequence="refuse_increase", priority="medium", delay_s=3),
    "unknown_condition": Rule(consequence="refuse_increase", priority="medium", delay_s=5),
    "anomaly": Rule(consequence="refuse_increase", priority="medium"),
    "sensor_anomaly": Rule(),
    "sensor_failed": Rule(delay_s=2),
    "limit": Rule(priority="medium", delay_s=2),
    "symptom": Rule(priority="medium"),
    "wrong_plant": Rule(consequence="hold", priority="high", suppresses=_ECHOES),
    "other_controller": Rule(priority="high"),
    "local_control": Rule(clear_s=0),
    "clock_stalled": Rule(priority="medium", delay_s=2),
    "unlocated": Rule(priority="medium", delay_s=60, clear_s=0),
    "no_route": Rule(priority="medium", clear_s=0),
    "step_failed": Rule(priority="medium", clear_s=0),
    "write_failed": Rule(priority="medium", delay_s=1),
    "journal_failed": Rule(priority="high"),
    "certificate_expiring": Rule(),
}


class Limit(Band):
    """A fixed alarm limit. A channel outside the band is a fact of the given kind."""

    channel: str
    kind: Name = "limit"
    deadband: float = Field(0.0, ge=0)  # how far back inside the band the channel must come
    when: dict[str, Band] = {}  # the limit applies only while these hold
    message: str = ""


class Hold(Schema):
    longest_s: PositiveFloat = 1800.0  # then the fact `hold_expired` gives the next step


class RunBack(Schema):
    dwell_s: float = Field(600.0, ge=0)  # the least time at the run-back's set points
    longest_s: PositiveFloat = 3600.0  # with the cause still there, `run_back_expired` follows
    retries: int = Field(2, ge=0)  # returns to the target within the window
    window_s: PositiveFloat = 86400.0


class Costs(Schema):
    """How a flown edge is measured. A weight that has no channels here is not learned."""

    learn: bool = True
    energy: dict[str, float] = {}  # the weighted sum of these channels, integrated over hours
    overshoot: dict[str, PositiveFloat] = {}  # the weighted excursions beyond their start and end values


class SupervisionConfig(Schema):
    target: str | None = None  # with none, the plant stays where the controller finds it
    mode: Mode = "economic"
    planner: Literal["exact", "paper"] = "exact"
    accidents: tuple[str, ...] = ()  # the classifier's classes that are not normal operation
    limits: dict[Name, Limit] = {}
    consequences: dict[str, Rule] = {}  # by "kind" or "kind:subject"; unset keys keep the kind's values
    virtual_permissives: tuple[str, ...] = ()  # channels whose virtual value may satisfy a permissive
    hold: Hold = Hold()
    run_back: RunBack = RunBack()
    failed_edge_retry_s: PositiveFloat = 3600.0
    failed_edge_retries: int = Field(2, ge=0)  # then it stays blocked until an operator opens it
    longest_shelve_s: PositiveFloat = 86400.0
    costs: Costs = Costs()

    def rule(self, kind: str, subject: str) -> Rule:
        rule = DEFAULT_RULES.get(kind, Rule())
        for key in (kind, f"{kind}:{subject}"):
            if key in self.consequences:
                rule = rule.model_copy(update=self.consequences[key].model_dump(exclude_unset=True))
        return rule


class GuardConfig(Schema):
    fresh: tuple[str, ...] = ()  # channels that any planned move needs
    permissives: dict[str, dict[str, Band]] = {}  # for each set point, what an increase needs
    # What each fallback writes. A set point that is not named, or is already lower, stays where it is.
    hold: dict[str, float] = {}
    run_back: dict[str, float] = {}
    shutdown: dict[str, float] = {}
    readback_lag_s: PositiveFloat = 2.0  # how long the plant may take to show a written set point
    handshake_timeout_s: PositiveFloat = 3.0  # of our own reads, and of another controller's heartbeat
