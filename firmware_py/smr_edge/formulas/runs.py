"""Arrays that hold one run, or several side by side on their last axis."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from smr_edge.core.frame import Floats


def per_variable(items: Any, batch: tuple[int, ...]) -> Any:
    """A setting for each variable, shaped to broadcast over the batch."""
    return np.asarray(items).reshape(-1, *(1 for _ in batch))


def in_run(array: Floats, run: Sequence[int]) -> Floats:
    """One run's part of an array. `run` is empty when there is no batch."""
    return array.T[tuple(run)].T
