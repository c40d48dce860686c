"""What the stages of a cycle report. They state facts; the supervisor draws the consequences."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from itertools import repeat
from typing import Literal, NamedTuple

from smr_edge.core.frame import Codes, Floats, Frame, Quality

MarginStatus = Literal["safe", "exceeded", "unknown", "not_applicable"]
Direction = Literal["at_most", "at_least"]  # on which side of its limit a margin is safe


class Fact(NamedTuple):
    """Something that is true in this cycle. It is reported again for as long as it holds."""

    kind: str  # the row of the consequence table
    subject: str  # the channel, balance, margin or device; with `kind` it names the alarm
    message: str
    rests_on: tuple[str, ...] = ()  # a failure of any one of these instruments would look the same
    size: float = 0.0  # in alarm thresholds, for a finding that can grow
    doubted: bool = False  # other instruments contradict it, so it never leads to a shutdown


@dataclass(slots=True)
class Readings:
    """A validated frame. A value is NaN unless its quality is GOOD or VIRTUAL."""

    time_s: float
    values: Floats
    quality: Codes
    facts: tuple[Fact, ...] = ()
    disputed: tuple[str, ...] = ()  # discrete channels that disagree with their estimates

    def copy(self) -> "Readings":
        return Readings(self.time_s, self.values.copy(), self.quality.copy(), self.facts, self.disputed)

    def put(self, row: int, value: float, quality: Quality) -> None:
        """Replace one channel's value and quality."""
        self.values[row], self.quality[row] = value, quality


class Recognition(NamedTuple):
    """The classifier's answer. `unknown` is set if the readings are unfamiliar, or too many are missing."""

    condition: str  # the best known class, debounced
    confidence: float
    unknown: bool
    rests_on: tuple[str, ...] = ()  # without any one of these channels, a fault would not be named


def condition_of(recognition: Recognition | None) -> str:
    """The recognised condition as text for display. Pass None if no classifier is configured."""
    if recognition is None:
        return "not configured"
    return "unknown" if recognition.unknown else recognition.condition


class Anomaly(NamedTuple):
    """An anomaly event that is still going on."""

    source: str  # the balance or model that raised it
    channels: tuple[str, ...]  # most to blame first
    since_s: float
    blame: Literal["sensor", "process"]
    score: float  # 1 is the alarm threshold
    suspects: tuple[str, ...] = ()  # a failure of any one of these instruments would look the same
    process_possible: bool = True  # False if the process is blamed only because no one sensor may be


class Residual(NamedTuple):
    """The latest value of one balance."""

    name: str
    unit: str
    value: float  # NaN while it does not apply or an input is bad
    score: float  # 1 is the alarm threshold
    time_s: float
    outside: bool = False  # the model was not trained at this operating point, so it cannot alarm


def residuals_of(rows: Iterable[tuple[str, str, float, float, float, bool]]) -> tuple[Residual, ...]:
    """A `Residual` for each row of its fields. This is four times quicker than calling the class."""
    return tuple(map(tuple.__new__, repeat(Residual), rows))


class Detection(NamedTuple):
    """The latest residual of each balance and model, and the anomalies that are going on."""

    residuals: tuple[Residual, ...] = ()
    anomalies: tuple[Anomaly, ...] = ()


_NO_DETECTION = Detection()


class Margin(NamedTuple):
    """A safety quantity and its limit. Estimate and bound are NaN unless it is safe or exceeded."""

    name: str
    unit: str
    status: MarginStatus
    estimate: float
    bound: float  # 95/95, on the side of the limit
    limit: float
    time_s: float
    note: str = ""  # why it is unknown or does not apply
    estimated_from: tuple[str, ...] = ()  # the inputs that are virtual values and not readings
    direction: Direction = "at_most"


class Ramp(NamedTuple):
    """One set point's part in a transition. A discrete set point has infinite rates."""

    setpoint: int  # its place in the plant's list of set points
    goal: float
    rate_per_s: float
    slowest_rate_per_s: float  # of the parallel edges, or failing those of the edges that overlap this one


class PlannedTransition(NamedTuple):
    """Ramps that run side by side. The next transition begins `settle_s` after the plant has arrived."""

    ramps: tuple[Ramp, ...]
    settle_s: float


@dataclass(slots=True)
class Findings:
    """What the stages have made of one frame. Each reads the earlier ones' results, and adds its own."""

    frame: Frame
    validated: Readings  # after the checks of each sensor
    readings: Readings  # the same, with virtual values in place of blamed sensors; most stages want these
    unblamed: Readings  # the same, and with NaN for a blamed sensor that has no virtual value
    facts: list[Fact]
    reports: dict[str, object]  # by stage: whatever else it wants the status to show, in JSON types
    planned: tuple[PlannedTransition, ...] = ()  # as of the last cycle; the first is under way
    discredited: tuple[str, ...] = ()  # likewise: the sole instrument of each alarm that has lapsed
    estimates: Floats | None = None  # of each channel from the others; NaN where there is none
    detection: Detection = _NO_DETECTION
    set_aside: tuple[str, ...] = ()  # the sensors that a detector blames, whatever their quality says
    recognition: Recognition | None = None  # None when no classifier is configured
    margins: tuple[Margin, ...] = ()
    take_back: tuple[Ramp, ...] = ()  # a rise that a stage wants undone; these replace the planned move
    # Gives the margins for predicted readings and the half width of each one's band: `MarginMonitor.assess`.
    margins_for: Callable[[Readings, Floats | None], tuple[Margin, ...]] | None = field(
        default=None, compare=False, repr=False
    )
