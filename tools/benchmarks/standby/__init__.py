"""Two boxes on one plant, killed and parted at random moments."""
