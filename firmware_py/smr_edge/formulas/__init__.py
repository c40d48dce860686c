"""Configured expressions, compiled into functions that serve one run or many side by side.

Arrays here have their variable first: (channels,) on the box, (channels, runs) offline.
"""

from smr_edge.formulas.compiled import Formulas, steady
from smr_edge.formulas.compiler import Terms
from smr_edge.formulas.filters import Filters
from smr_edge.formulas.runs import in_run, per_variable

__all__ = ["Filters", "Formulas", "Terms", "in_run", "per_variable", "steady"]
