"""Opening a page for the user."""

import os
import sys
import webbrowser


def open_in_browser(url: str) -> None:
    """Open the address in the user's browser. On Linux without a desktop, do nothing."""
    # Without a desktop, webbrowser would start a text browser in the user's terminal.
    if sys.platform != "linux" or os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY"):
        webbrowser.open(url)
