"""Many random missions with random faults, flown in lock-step beside a fixed-sequence controller."""
