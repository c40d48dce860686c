"""The life of one alarm, after ISA-18.2: delay, raise, escalate, latch, clear, shelve and bypass."""

from dataclasses import dataclass, field

from smr_edge.config.supervision import Level, Rule
from smr_edge.core.decision import Consequence

# An alarm that is raised this often within this time is chattering, and its changes are no longer logged.
CHATTER_RAISES = 4
CHATTER_WINDOW_S = 600.0
_NEVER_BYPASSED = ("trip", "accident", "unconfirmed")


@dataclass
class AlarmRecord:
    """All that is remembered of one alarm, from when its fact first appears until it is forgotten."""

    kind: str
    subject: str
    message: str  # as the fact first stated it
    since_s: float
    seen_s: float  # when the fact was last stated
    active: bool = False
    acknowledged: bool = True  # until it is raised, there is nothing to acknowledge
    waiting: bool = True  # for its delay to pass
    first_out: bool = False
    latched: Consequence | None = None  # kept here, so that no change of the table can release it
    shelved_until_s: float | None = None
    bypassed_until_s: float | None = None
    rests_on: list[str] = field(default_factory=list)
    doubted: bool = False  # the other instruments contradict it
    lasted_s: float = 0.0  # how long the fact has been stated while the alarm was active
    large_s: float = 0.0  # how long it has been past the size at which it escalates
    escalated: bool = False
    raised_s: list[float] = field(default_factory=list)  # when it was raised, within the chatter window
    chattering: bool = False
    doubted_s: float = 0.0  # how long it has been doubted, on end, with the plant running
    lapsed: bool = False  # that has lasted for its rule's `lapses_s`, so it only warns

    @property
    def name(self) -> str:
        return f"{self.kind}:{self.subject}"

    @property
    def listed(self) -> bool:
        """Whether the operator has a reason to see it."""
        timed = self.shelved_until_s is not None or self.bypassed_until_s is not None
        return self.active or timed or self.chattering or not self.acknowledged

    def level(self, rule: Rule) -> Level:
        """The consequence that is in force while it is active."""
        if self.latched:
            return Level[self.latched]
        if self.bypassed_until_s is not None or self.lapsed:
            return Level.warn
        if self.escalated and rule.escalate:
            return max(Level[rule.escalate.to], Level[rule.consequence])
        return Level[rule.consequence]

    def may_bypass(self, rule: Rule) -> bool:
        """Trips, accidents and whatever latches must be dealt with. A plain warning has nothing to bypass."""
        has_consequence = rule.consequence != "warn" or rule.escalate is not None
        latches = bool(self.latched) or rule.latch or rule.consequence == "shutdown"
        return has_consequence and not latches and self.kind not in _NEVER_BYPASSED

    def is_due_to_lapse(self, rule: Rule) -> bool:
        """Whether it has refused increases for long enough, with the other instruments against it."""
        only_refuses = self.level(rule) == Level.refuse_increase
        return rule.lapses_s is not None and self.doubted_s >= rule.lapses_s and only_refuses

    def escalation_cause(self, rule: Rule) -> str | None:
        """Why it should escalate now, in words, or None if it should not."""
        escalation = rule.escalate
        if escalation is None or self.escalated or self.doubted or self.bypassed_until_s is not None:
            return None
        if escalation.after_s is not None and self.lasted_s >= escalation.after_s:
            return f"it lasted {escalation.after_s:g} s"
        if self.large_s > escalation.size_for_s:
            return f"it grew to {escalation.at_size:g} times its threshold"
        return None
