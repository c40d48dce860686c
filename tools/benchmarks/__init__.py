"""What measures the figures in the manual. It is not in the wheel: run `python -m benchmarks` in a clone."""
