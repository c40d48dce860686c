"""Make signing keys, and choose those that a box trusts."""
