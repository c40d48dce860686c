"""Anomaly detection: balances and empirical models, and whether a sensor or the process is to blame."""
