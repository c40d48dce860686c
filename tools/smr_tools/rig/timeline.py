"""Things that come due at a plant time."""

import math
from collections.abc import Callable, Iterable, Iterator
from typing import Generic, TypeVar

from smr_sim.faults import Fault
from smr_tools.rig.sample import LogLine

Item = TypeVar("Item")
_SAME_S = 1e-6


class Timeline(Generic[Item]):
    """Gives each item once, when its time has come. `next_s` is the time of the next one."""

    def __init__(self, items: Iterable[Item], time_of: Callable[[Item], float]) -> None:
        self._items = sorted(items, key=time_of)[::-1]
        self._time_of = time_of
        self.next_s = self._peek_s()

    def _peek_s(self) -> float:
        return self._time_of(self._items[-1]) - _SAME_S if self._items else math.inf

    def due(self, time_s: float) -> Iterator[Item]:
        while time_s >= self.next_s:
            item = self._items.pop()
            self.next_s = self._peek_s()
            yield item


def fault_notes(faults: Iterable[Fault]) -> Timeline[LogLine]:
    """The log's lines for the beginning and the end of each fault."""
    notes = []
    for fault in faults:
        begins = f"fault begins: {fault.in_words}, severity {fault.severity:g}"
        notes.append(LogLine(fault.onset_s, begins, is_trouble=True))
        notes.append(LogLine(fault.end_s, f"fault ends: {fault.in_words}"))
    return Timeline(notes, lambda note: note.time_s)
