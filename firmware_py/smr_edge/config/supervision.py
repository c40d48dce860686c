"""The supervisor's and the guard's sections of the controller file."""

from enum import IntEnum
from typing import Literal, Self, cast

from pydantic import Field, PositiveFloat, model_validator

from smr_edge.config.schema import Band, Name, Schema
from smr_edge.core.decision import Consequence, Mode, Priority


class Level(IntEnum):
    """Consequences in rising order. The highest one among the active alarms rules."""

    warn = 0
    refuse_increase = 1
    hold = 2
    run_back = 3
    shutdown = 4

    @property
    def consequence(self) -> Consequence:
        return cast(Consequence, self.name)


class Escalation(Schema):
    """The stronger consequence that an alarm takes on when its finding lasts or grows."""

    to: Literal["hold", "run_back", "shutdown"]
    after_s: PositiveFloat | None = None  # once it has lasted this long
    at_size: PositiveFloat | None = None  # or has been this many times its alarm threshold
    size_for_s: float = Field(60.0, ge=0)  # for this long, which gives time to blame a sensor that jumped

    @model_validator(mode="after")
    def _has_a_trigger(self) -> Self:
        if self.after_s is None and self.at_size is None:
            raise ValueError("give `after_s`, `at_size` or both")
        return self


class Rule(Schema):
    """One row of the consequence table."""

    consequence: Consequence = "warn"
    priority: Priority = "low"
    delay_s: float = Field(0.0, ge=0)  # the fact must last this long to raise the alarm
    clear_s: float = Field(10.0, ge=0)  # and be gone this long to clear it
    latch: bool = False  # stays until a reset; a shutdown always does
    suppresses: tuple[str, ...] = ()  # kinds of later alarms that this one hides; their consequences stay
    alone_s: float = Field(10.0, ge=0)  # how long a finding of one instrument must last to shut down
    escalate: Escalation | None = None
    stops_start: bool = False  # a start-up that is under way is taken back while this alarm stands
    # A refusal of increases ends once the other instruments have spoken against the alarm for so long.
    lapses_s: PositiveFloat | None = None

    def changed_by(self, row: "Rule") -> "Rule":
        """This rule, with the keys that `row` sets."""
        changes = {name: getattr(row, name) for name in row.model_fields_set}
        if changes.get("consequence") == "warn":  # whoever asks for a warning means no more than that
            changes = {"escalate": None, "stops_start": False} | changes
        return self.model_copy(update=changes)


# The kinds of alarm that usually just follow from a graver one, which therefore suppresses them.
_SECONDARY_KINDS = (
    "anomaly",
    "estimates_differ",
    "sensor_failed",
    "stale_input",
    "unknown_condition",
    "unlocated",
    "margin_unknown",
    "model_outside",
    "symptom_unknown",
)
_SECONDARY_TO_ACCIDENTS = (*_SECONDARY_KINDS, "limit", "unconfirmed", "contradicted")

DEFAULT_RULES = {
    "trip": Rule(consequence="shutdown", priority="high", suppresses=_SECONDARY_TO_ACCIDENTS),
    "accident": Rule(consequence="shutdown", priority="high", suppresses=_SECONDARY_TO_ACCIDENTS),
    "shutdown_requested": Rule(consequence="shutdown", priority="medium", suppresses=_SECONDARY_KINDS),
    "run_back_expired": Rule(consequence="shutdown", priority="high"),
    "hold_expired": Rule(consequence="run_back", priority="high", clear_s=0),
    "margin_exceeded": Rule(consequence="run_back", priority="high", delay_s=2),
    "link_lost": Rule(
        consequence="hold", priority="high", delay_s=1, suppresses=(*_SECONDARY_KINDS, "write_failed")
    ),
    "stale_input": Rule(consequence="hold", priority="medium", delay_s=3),
    "state_lost": Rule(consequence="refuse_increase", priority="high", latch=True),
    "run_back_limit": Rule(consequence="refuse_increase", priority="high", latch=True),
    "stage_failed": Rule(consequence="refuse_increase", priority="high", clear_s=60),
    "margin_unknown": Rule(consequence="refuse_increase", priority="medium", delay_s=3),
    "unknown_condition": Rule(consequence="refuse_increase", priority="medium", delay_s=5),
    "unconfirmed": Rule(consequence="refuse_increase", priority="high", delay_s=2, stops_start=True),
    "contradicted": Rule(
        consequence="refuse_increase", priority="medium", delay_s=2, stops_start=True, lapses_s=600
    ),
    "anomaly": Rule(
        consequence="refuse_increase",
        priority="medium",
        stops_start=True,
        lapses_s=600,
        escalate=Escalation(to="run_back", after_s=1800, at_size=3),
    ),
    "sensor_anomaly": Rule(priority="medium"),
    "sensor_failed": Rule(priority="medium", delay_s=2),
    "model_outside": Rule(delay_s=60),
    "limit": Rule(priority="medium", delay_s=2),
    "symptom": Rule(priority="medium"),
    "symptom_unknown": Rule(delay_s=60),
    "wrong_plant": Rule(consequence="hold", priority="high", suppresses=_SECONDARY_KINDS),
    "other_controller": Rule(priority="high"),
    "peer_lost": Rule(priority="high", delay_s=2, clear_s=2),
    "peer_differs": Rule(priority="medium", clear_s=2),
    "standby_unfit": Rule(priority="medium", delay_s=3),
    "local_control": Rule(clear_s=0),
    "lowered_elsewhere": Rule(priority="high", clear_s=0),
    "target_withheld": Rule(priority="high", clear_s=0),
    "kept_from_target": Rule(priority="medium", delay_s=600, clear_s=0),
    "demand_failed": Rule(priority="medium", delay_s=5, clear_s=60),
    "output_missed": Rule(priority="medium", delay_s=120),
    "dispatch_overridden": Rule(priority="medium", delay_s=3600, clear_s=0),
    "schedule_ended": Rule(priority="medium", clear_s=0),
    "schedule_ignored": Rule(priority="medium", clear_s=0),
    "clock_stalled": Rule(priority="medium", delay_s=2),
    "unlocated": Rule(priority="medium", delay_s=60, clear_s=0),
    "no_route": Rule(priority="medium", clear_s=0),
    "step_failed": Rule(priority="medium", clear_s=0),
    "write_failed": Rule(priority="medium", delay_s=1),
    "journal_failed": Rule(priority="high"),
    "config_slip": Rule(priority="high"),
    "certificate_expiring": Rule(priority="medium"),
}


class Hazard(Schema):
    """An accident that several findings can tell of. It raises the alarm `accident:<its name>`."""

    sources: tuple[str, ...] = Field(min_length=1)  # findings, each named like its alarm: "kind:subject"
    message: str = ""


class Limit(Band):
    """A fixed alarm limit. A channel outside the band is a fact of the given kind."""

    channel: str
    kind: Name = "limit"
    deadband: float = Field(0.0, ge=0)  # how far back inside the band the channel must come
    when: dict[str, Band] = {}  # the limit applies only while these hold
    message: str = ""


class Hold(Schema):
    """How long an alarm may hold the plant."""

    longest_s: PositiveFloat = 1800.0  # then the fact `hold_expired` gives the next step


class RunBack(Schema):
    """How long a run-back lasts, and how often the plant may return from one by itself."""

    dwell_s: float = Field(600.0, ge=0)  # the least time at the run-back's set points
    longest_s: PositiveFloat = 3600.0  # with the cause still there, `run_back_expired` follows
    retries: int = Field(2, ge=0)  # returns to the target within the window
    window_s: PositiveFloat = 86400.0


class Costs(Schema):
    """How the cost of a completed edge is measured. A weight that has no channels here is not learned."""

    learn: bool = True
    energy: dict[str, float] = {}  # the weighted sum of these channels, integrated over hours
    overshoot: dict[str, PositiveFloat] = {}  # the weighted excursions beyond their start and end values


class SupervisionConfig(Schema):
    """The section `supervision`: the first target, the limits, and what follows from each alarm."""

    target: str | None = None  # with none, the plant stays where the controller finds it
    mode: Mode = "economic"
    planner: Literal["exact", "paper"] = "exact"
    accidents: tuple[str, ...] = ()  # the classifier's classes that are not normal operation
    limits: dict[Name, Limit] = {}
    hazards: dict[Name, Hazard] = {}
    consequences: dict[str, Rule] = {}  # by "kind" or "kind:subject"; unset keys keep the kind's values
    virtual_permissives: tuple[str, ...] = ()  # channels whose virtual value may satisfy a permissive
    hold: Hold = Hold()
    run_back: RunBack = RunBack()
    failed_edge_retry_s: PositiveFloat = 3600.0
    failed_edge_retries: int = Field(2, ge=0)  # then it stays blocked until an operator opens it
    longest_shelve_s: PositiveFloat = 86400.0
    longest_bypass_s: PositiveFloat = 86400.0
    costs: Costs = Costs()

    def rule(self, kind: str, subject: str) -> Rule:
        """The default for the kind, changed by the user's row for the kind and then for the subject."""
        rule = DEFAULT_RULES.get(kind, Rule())
        for key in (kind, f"{kind}:{subject}"):
            if row := self.consequences.get(key):
                rule = rule.changed_by(row)
        return rule


class GuardConfig(Schema):
    """The section `guard`: what a move needs, and what each fallback writes."""

    fresh: tuple[str, ...] = ()  # channels that any planned move needs
    permissives: dict[str, dict[str, Band]] = {}  # for each set point, what an increase needs
    # What each fallback writes. A set point that is not named, or is already lower, stays where it is.
    hold: dict[str, float] = {}
    run_back: dict[str, float] = {}
    shutdown: dict[str, float] = {}
    readback_lag_s: PositiveFloat = 2.0  # how long the plant may take to show a written set point
    handshake_timeout_s: PositiveFloat = 3.0  # of our own reads, and of another controller's heartbeat
    # After so long without sight of the plant, its watchdog may have acted. Set it to the watchdog's time.
    longest_absence_s: PositiveFloat = 600.0
