"""systemd's watchdog, by its notification socket. Without systemd this does nothing."""

import os
import socket
from contextlib import suppress


class SystemdWatchdog:
    def __init__(self) -> None:
        address = os.environ.get("NOTIFY_SOCKET", "")
        self._address = "\0" + address[1:] if address.startswith("@") else address
        self._period_s = int(os.environ.get("WATCHDOG_USEC", "4000000")) / 4e6
        self._due_s = -float("inf")

    def feed(self, now_s: float) -> None:
        """Called only after a completed cycle."""
        if self._address and now_s >= self._due_s:
            self._due_s = now_s + self._period_s
            with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as notifier:
                notifier.sendto(b"READY=1\nWATCHDOG=1", socket.MSG_DONTWAIT, self._address)
