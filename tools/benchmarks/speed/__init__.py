"""The whole `smr run` as a paced process: on the user's board, and beside its peers."""
