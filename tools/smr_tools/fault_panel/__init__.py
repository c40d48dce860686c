"""Fault injection from the console. It is part of the demo, and `smr run` knows nothing of it."""
