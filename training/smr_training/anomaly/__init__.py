"""Training of anomaly detectors, and the review of a history."""
