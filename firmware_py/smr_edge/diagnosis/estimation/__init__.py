"""Learned estimates: each channel from the others, for virtual values, small drifts and blame."""
