"""systemd's watchdog, by its notification socket. Without systemd this does nothing."""

import os
import socket
from contextlib import suppress

_FEEDS_PER_TIMEOUT = 4


class SystemdWatchdog:
    """Tells systemd that the scan is alive. The protocol is one datagram, so no library is needed."""

    def __init__(self) -> None:
        address = os.environ.get("NOTIFY_SOCKET", "")
        # systemd writes a name in the abstract namespace with a leading @.
        self._address = "\0" + address[1:] if address.startswith("@") else address
        timeout_s = int(os.environ.get("WATCHDOG_USEC", "4000000")) / 1e6
        self._period_s = timeout_s / _FEEDS_PER_TIMEOUT
        self._due_s = -float("inf")

    def feed(self, now_s: float) -> None:
        """Report that the scan is alive, if a report is due. Call it only after a completed cycle."""
        if self._address and now_s >= self._due_s:
            self._due_s = now_s + self._period_s
            with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as notifier:
                notifier.sendto(b"READY=1\nWATCHDOG=1", socket.MSG_DONTWAIT, self._address)
