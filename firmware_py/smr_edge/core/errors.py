"""The two kinds of error that are shown to the user as one message, without a traceback."""


class InputError(Exception):
    """Bad usage or input. The message names the file, the place and the cause."""


class OperationError(Exception):
    """The input was sound, but a check or a request failed."""
