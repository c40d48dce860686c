"""Conversions between pandas DataFrames and the reader's tables."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from smr_edge.core.errors import InputError
from smr_edge.tables.arrow import table_from_arrow
from smr_edge.tables.headings import LABEL_NAMES, names_a_time
from smr_edge.tables.options import ReadOptions
from smr_edge.tables.reader import as_wide_table
from smr_edge.tables.records import check_shape
from smr_edge.tables.table import Table
from smr_training.prediction import Prediction

_SOURCE = "the DataFrame"


def table_from_frame(frame: Any, options: ReadOptions) -> Table:
    """Read a DataFrame as a file with the same columns would be read. A named or timed index is a column."""
    if not isinstance(frame, pd.DataFrame):
        raise InputError(f"expected a DataFrame, a path or a list of paths, not {type(frame).__name__}")
    check_shape(_SOURCE, [str(name) for name in frame.columns], len(frame))
    return as_wide_table(table_from_arrow(_SOURCE, _arrays(frame)), options)


def _arrays(frame: pd.DataFrame) -> Iterator[tuple[str, Any]]:
    for name, column in frame.items():
        yield str(name), _array(column)
    for level, name in enumerate(frame.index.names):
        if name not in frame.columns:
            index = frame.index.get_level_values(level).to_series()
            yield f"__index_level_{level}__" if name is None else str(name), _array(index)


def _array(column: pd.Series) -> Any:
    if column.dtype == object:  # it may mix numbers with words such as Bad
        column = column.astype("string")
    return pa.chunked_array(pa.table({"cells": pa.array(column, from_pandas=True)})["cells"])


def frame_from_table(table: Table) -> pd.DataFrame:
    """Readings as floats, and the time as UTC timestamps or as seconds under the name `time_s`."""
    frame = pd.DataFrame(dict(_typed_column(table, name) for name in table.names), copy=False)
    frame.attrs["notes"] = table.notes(table.names)
    return frame


def _typed_column(table: Table, name: str) -> tuple[str, Any]:
    is_numeric = name in table.numeric_names()
    if name == table.time_column():
        times_s = table.instants_s(name, series=list(table.runs().values()))
        if is_numeric:
            return "time_s", times_s
        return name, pd.to_datetime(np.rint(times_s * 1e6).astype(np.int64), unit="us", utc=True)
    if name == table.group_column() or name.casefold() in LABEL_NAMES:
        return name, _names_or_whole_numbers(table.text(name))
    if is_numeric:
        return name, table.plain_numbers(name) if names_a_time(name) else table.numbers(name)
    return name, _words(table.text(name))


def _words(cells: Any) -> pd.Series:
    words = pd.Series(cells.tolist(), dtype="str")
    return words.mask(words == "")


def _names_or_whole_numbers(cells: Any) -> pd.Series:
    """Runs and labels are names. They become integers only where that keeps their spelling."""
    words = _words(cells)
    if words.dropna().str.fullmatch(r"0|-?[1-9]\d{0,17}").all():
        return words.astype("Int64" if words.hasnans else "int64")
    return words


def frame_from_prediction(prediction: Prediction, data: Any) -> pd.DataFrame:
    """The answers after the kept columns. They have the index of `data` if that has the same rows."""
    table = prediction.table
    columns = {}
    for heading, name in prediction.kept.items():
        typed_name, column = _typed_column(table, name)
        columns[typed_name if heading == name else heading] = column
    frame = pd.DataFrame(columns | prediction.answers)
    if isinstance(data, pd.DataFrame) and len(data) == table.rows:
        frame.index = data.index
        frame = frame.drop(columns=[name for name in data.index.names if name in prediction.kept])
    frame.attrs = {"scores": prediction.scores, "notes": prediction.summary}
    return frame
