"""`smr demo`: a shipped scenario over a real fieldbus, with a live view."""
