"""`smr bench`: whether a board holds the scan rate of a configuration."""
