"""The command line, the demo, the hardware-in-the-loop rig and the benchmarks."""
