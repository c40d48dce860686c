"""The shape that the monitor expects of the water-core margins and of each of the user's own."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence

from smr_edge.config.graph import Node
from smr_edge.core.findings import Margin, Readings
from smr_edge.core.frame import Floats
from smr_edge.core.state import Stateful
from smr_edge.margins.watch import MarginWatch


class MarginGroup(Stateful, ABC):
    """Margins that share their readings and their state. Results are in the order of `watches`."""

    watches: Sequence[MarginWatch]

    @abstractmethod
    def step(
        self, readings: Readings, setpoints: Sequence[float], elapsed_s: float
    ) -> tuple[tuple[Margin, ...], bool]:
        """Take in new readings. Returns the margins, and whether the predictions have changed."""

    @abstractmethod
    def assess(self, readings: Readings, half_widths: Floats | None) -> tuple[Margin, ...]:
        """The margins for these readings, each at its worse end, without a change of state."""

    @abstractmethod
    def key_of(self, node: Node) -> Hashable:
        """All that a prediction takes from an operating point. Points with one key have one prediction."""

    @abstractmethod
    def predict(self, node: Node, time_s: float) -> tuple[Margin, ...]:
        """The margins once the plant has settled at the point. Empty if they do not judge the point."""
