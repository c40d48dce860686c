"""What a person did to the demo while it ran. Its scenario's expectations do not allow for that."""

from collections import Counter
from contextlib import suppress
from pathlib import Path

from smr_edge.core.errors import InputError
from smr_edge.journal.reader import read_journal
from smr_tools.rig.player import ScenarioPlayer

_HARMLESS_ACTIONS = ("acknowledge", "shelve")  # they change no decision


class Interventions:
    """Gathers the changes from the fault panel, and the requests that the scenario did not make."""

    def __init__(self, player: ScenarioPlayer) -> None:
        self._player = player
        self._changes: list[str] = []

    def note_change(self, words: str) -> None:
        time_s = max(self._player.time_s, 0.0)  # the panel works before the scenario's time starts
        self._player.judge.note(time_s, f"by hand: {words}")
        self._changes.append(f"{words}, at {time_s:.0f} s")

    def in_words(self, state_dir: Path) -> list[str]:
        """One line for each. `state_dir` holds the journal of the demo's controller."""
        requests: Counter[str] = Counter()
        with suppress(InputError), read_journal(state_dir) as reader:  # the controller may never have run
            requests.update(event.subject for event in reader.events(kinds=("request",)))
        scripted = (timed.request for timed in self._player.scenario.requests)
        requests -= Counter(f"{request.action} {request.subject}".strip() for request in scripted)
        unscripted = [subject for subject in requests if subject.split()[0] not in _HARMLESS_ACTIONS]
        return [*self._changes, *(f"requested {subject}" for subject in unscripted)]
