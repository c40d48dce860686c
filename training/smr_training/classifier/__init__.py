"""Training, judging and retraining the condition classifier."""
