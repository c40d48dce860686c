"""The PLC of any simulated plant: the handshake and the watchdog of docs/plc.md."""

import math
from collections.abc import Mapping

from smr_edge.config.plant import PlantConfig
from smr_edge.core.frame import Command, Handshake

WATCHDOG_STATES = ("disarmed", "armed", "holding", "shut_down")
DISARMED, ARMED, HOLDING, SHUT_DOWN = range(4)


class Plc:
    """Decides which set points the plant follows.

    It takes them from the fieldbus only in remote. Once a controller's heartbeat has been seen, silence
    first freezes them, and later puts in those of `shutdown`.
    """

    def __init__(
        self,
        config: PlantConfig,
        setpoints: tuple[float, ...],
        shutdown: Mapping[str, float],
        hold_after_s: float,
        shutdown_after_s: float,
    ) -> None:
        self.setpoints = setpoints
        self.watchdog = DISARMED
        self.deadline_s = math.inf  # the watchdog has nothing to do until after this time
        self._identity = config.identity
        self._ranges = [(point.low, point.high, point.discrete) for point in config.setpoints]
        self._shutdown = [shutdown.get(point.name) for point in config.setpoints]
        self._silence_allowed_s = (math.inf, hold_after_s, shutdown_after_s, math.inf)  # by watchdog state
        self._remote = True
        self._controller_id = self._heartbeat = 0
        self._last_beat_s = 0.0

    def handshake(self) -> Handshake:
        return Handshake(self._identity, self._remote, self._controller_id, self._heartbeat)

    def write(self, command: Command, time_s: float) -> None:
        """Take a heartbeat, and each set point that is within its range."""
        if command.controller_id == 0:
            self._enter(DISARMED)
        elif command.heartbeat != self._heartbeat or command.controller_id != self._controller_id:
            self._last_beat_s = time_s
            self._enter(ARMED)
        self._controller_id, self._heartbeat = command.controller_id, command.heartbeat
        asked = command.setpoints
        if asked is None or asked == self.setpoints or not self._remote or self.watchdog > ARMED:
            return
        self.setpoints = tuple(
            float(value) if low <= value <= high and not (discrete and value % 1) else present
            for value, present, (low, high, discrete) in zip(asked, self.setpoints, self._ranges, strict=True)
        )

    def set_remote(self, remote: bool, time_s: float) -> None:
        """Turn the key switch. The watchdog runs only in remote, and counts from here."""
        self._remote, self._last_beat_s = remote, time_s
        self._enter(self.watchdog)

    def check_watchdog(self, time_s: float) -> None:
        """Hold, and then shut down, if the heartbeat has been silent for too long."""
        while self._remote and time_s - self._last_beat_s > self._silence_allowed_s[self.watchdog]:
            self._enter(self.watchdog + 1)
            if self.watchdog == SHUT_DOWN:
                self.shut_down()

    def shut_down(self) -> None:
        pairs = zip(self.setpoints, self._shutdown, strict=True)
        self.setpoints = tuple(present if safe is None else safe for present, safe in pairs)

    def _enter(self, state: int) -> None:
        self.watchdog = state
        self.deadline_s = self._last_beat_s + self._silence_allowed_s[state] if self._remote else math.inf
