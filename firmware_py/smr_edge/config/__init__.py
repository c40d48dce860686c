"""Schemas of the configuration files, and their loading."""
