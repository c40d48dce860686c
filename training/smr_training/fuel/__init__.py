"""Gaussian processes for the thermal conductivity of nuclear fuel."""
