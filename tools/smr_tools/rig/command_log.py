"""What a controller wrote in each cycle of a run, packed so that a steady hour takes one row."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from smr_edge.core.frame import Command
from smr_edge.guard.handover import BEAT_WRAP


@dataclass
class CommandLog:
    """Each row is a command, and for how many cycles it was repeated with the heartbeat counting up."""

    commands: list[Command | None] = field(default_factory=list)  # None where nothing was written
    repeats: list[int] = field(default_factory=list)

    def add(self, command: Command | None) -> None:
        if self.commands and command == _later(self.commands[-1], self.repeats[-1]):
            self.repeats[-1] += 1
        else:
            self.commands.append(command)
            self.repeats.append(1)

    def __iter__(self) -> Iterator[Command | None]:
        for command, repeats in zip(self.commands, self.repeats, strict=True):
            for cycles in range(repeats):
                yield _later(command, cycles)


def _later(command: Command | None, cycles: int) -> Command | None:
    if command is None:
        return None
    return Command(command.setpoints, command.controller_id, (command.heartbeat + cycles) % BEAT_WRAP)
