"""Uncertainty studies: sampling, tolerance bounds, sensitivities and their report."""
