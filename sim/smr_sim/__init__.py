"""Simulated plants: a model behind instruments, a PLC and fieldbus servers. The reference PWR is in `pwr`."""
