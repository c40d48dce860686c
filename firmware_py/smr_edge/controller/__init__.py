"""The pure controller: one frame in, one decision out."""
