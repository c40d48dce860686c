"""Supervise an unmanned small modular reactor, simulate it, and train its models."""
