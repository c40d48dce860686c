"""`smr commission`: from a plant's model or history to a tested configuration."""
