"""Compiling with numba, whether or not there is a place to keep the machine code."""

from collections.abc import Callable
from typing import Any

from numba import njit


def cached_njit(function: Callable[..., Any]) -> Callable[..., Any]:
    """`njit(cache=True)`, or plain `njit` if no cache folder is writable: each process then compiles anew."""
    try:
        return njit(cache=True)(function)
    except RuntimeError:  # numba's "no locator available"
        return njit(function)
