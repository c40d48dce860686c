"""The trainer of the learned estimates, which `smr_edge.diagnosis.estimation` runs."""
