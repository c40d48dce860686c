"""What happened at a given time, and why."""
