"""The cheapest permitted route between operating points."""
