"""The plant's compiled equations. Each function updates one state record in place."""
