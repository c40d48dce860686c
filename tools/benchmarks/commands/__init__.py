"""Measure the figures in the manual."""
