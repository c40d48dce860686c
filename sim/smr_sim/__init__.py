"""The reference plant: physics, instruments, protection and fieldbus servers."""
