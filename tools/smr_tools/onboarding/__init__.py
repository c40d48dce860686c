"""Starting a configuration: `smr init` and `smr import-tags`."""
