"""Train a model bundle."""
