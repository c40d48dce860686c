"""See whether this machine holds the scan rate of a configuration."""

DEFAULT = "board"
