"""States, alarms, and following a planned route."""
