"""Data sets, trainers and uncertainty studies."""
