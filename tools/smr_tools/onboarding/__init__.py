"""Starting a configuration folder, for `smr init`."""
