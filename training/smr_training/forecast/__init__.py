"""Training a forecast from a table of readings and set points."""
