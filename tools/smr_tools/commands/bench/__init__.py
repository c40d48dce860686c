"""See whether this machine holds the scan rate (`board`, the default), or measure the manual's figures."""

DEFAULT = "board"
