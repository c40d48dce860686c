"""Explains a hold, run-back or shutdown from the journal: what happened, when, and why."""
