"""The stages of the controller's step. Each reads the cycle's findings and adds to them."""
