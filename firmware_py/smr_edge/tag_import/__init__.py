"""Adding the points of a tag list to a plant file, for `smr import-tags`."""
