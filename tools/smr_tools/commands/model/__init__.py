"""Change the models of a running controller: install in shadow, compare, promote, roll back."""
