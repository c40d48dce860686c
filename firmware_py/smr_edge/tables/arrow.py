"""Typed columns, as Parquet files and DataFrames have them. This needs pyarrow."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from smr_edge.core.errors import InputError
from smr_edge.tables.cells import TEXT, Column
from smr_edge.tables.table import Table

MAX_CELLS = 500_000_000
_NAMELESS_INDEX = "__index_level_"  # how pandas stores an index without a name


def table_from_arrow(source: str, arrays: Iterable[tuple[str, Any]]) -> Table:
    """A table of named Arrow arrays. A nameless index of row numbers is dropped."""
    import pyarrow as pa

    columns: dict[str, Column] = {}
    units = {}
    for name, array in arrays:
        is_timestamp, is_duration = pa.types.is_timestamp(array.type), pa.types.is_duration(array.type)
        is_integer = pa.types.is_integer(array.type)
        if name.startswith(_NAMELESS_INDEX):
            if is_integer:
                continue
            usual_name = "timestamp" if is_timestamp else "time_s" if is_duration else "index"
            name = name if usual_name in columns else usual_name
        if is_duration:
            columns[name], units[name] = array.to_numpy() / np.timedelta64(1, "s"), "s"
        elif is_timestamp:
            columns[name] = array.cast(pa.timestamp(array.type.unit)).to_numpy()
            if array.type.tz is not None:
                units[name] = "UTC"
        elif pa.types.is_floating(array.type) or (is_integer and not array.null_count):
            columns[name] = array.to_numpy()
        else:  # whole numbers with gaps go this way too, so that the label 1 does not become `1.0`
            columns[name] = array.cast(pa.string()).fill_null("").to_numpy().astype(TEXT)
    if not columns:
        raise InputError(f"{source}: has no rows of data")
    return Table(source, columns, units=units)
