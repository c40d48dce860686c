"""Many random missions with random faults, run in lock-step beside a fixed-sequence controller."""
