"""The reference plant under its documented name. For any other plant, see `smr_sim.definition`."""

from smr_sim.pwr.plant import OutOfRange, Plant

__all__ = ["OutOfRange", "Plant"]
