"""Measure the figures that the manual reports."""
