"""The measurements behind `smr bench`."""
