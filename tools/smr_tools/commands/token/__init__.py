"""Give each person a token of their own, so that the journal names them."""
