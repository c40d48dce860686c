"""Sensor validation: which readings can be trusted, and what stands in for the others."""
