"""States, alarms, and flying a planned path."""
