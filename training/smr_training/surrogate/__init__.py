"""Training regression bundles with calibrated intervals."""
