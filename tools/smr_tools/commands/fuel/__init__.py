"""Look at a fuel conductivity model, and plan measurements."""
