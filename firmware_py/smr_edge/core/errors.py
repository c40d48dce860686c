"""The two failures that reach a user as one message."""


class InputError(Exception):
    """Bad usage or input. The message names the file, the place and the cause."""


class OperationError(Exception):
    """The input was sound, but a check or a request failed."""
