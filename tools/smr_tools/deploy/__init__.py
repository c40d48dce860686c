"""The offline install archive."""
