"""Which release of smr-edge this is."""

from functools import cache
from importlib.metadata import version


@cache
def this_release() -> str:
    """The installed version, such as "0.2.0"."""
    return version("smr-edge")
