"""The record of all that the controller saw and decided, in one SQLite file."""
