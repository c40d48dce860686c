"""How the table reader's time and memory grow with the size of a CSV file, wide and long."""

import multiprocessing
import resource
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np

from smr_edge.tables.reader import read_table

_CHANNELS = [f"channel_{index}" for index in range(38)]
_START = datetime(2027, 1, 1)
_LONG_SHARE = 10  # a long file gets a tenth of the rows, as each row takes a line for every channel


def measure(rows: int) -> Iterator[str]:
    """A line for each layout, at `rows` and at ten times as many."""
    cases = [("wide", _wide_lines, rows), ("long", _long_lines, rows // _LONG_SHARE)]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "history.csv")
        for layout, lines, usual_rows in cases:
            for count in (usual_rows, 10 * usual_rows):
                with path.open("w", encoding="utf-8") as file:
                    file.writelines(lines(count))
                # A fresh process for each file, since a process's peak memory never falls.
                with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                    cpu_s, peak_mib = pool.submit(_cost_of_reading, path).result()
                size = f"{count:,} rows, {path.stat().st_size / 2**20:.0f} MiB"
                yield f"{layout}, {size}: {cpu_s:.1f} CPU s, process peak {peak_mib:.0f} MiB"


def _readings(rows: int) -> Iterator[tuple[datetime, list[str]]]:
    thousand = np.random.default_rng(0).normal(300, 10, (1000, len(_CHANNELS))).round(3).astype(str).tolist()
    for row in range(rows):
        yield _START + timedelta(seconds=row), thousand[row % len(thousand)]


def _wide_lines(rows: int) -> Iterator[str]:
    yield f"timestamp,{','.join(_CHANNELS)}\n"
    for moment, cells in _readings(rows):
        yield f"{moment},{','.join(cells)}\n"


def _long_lines(rows: int) -> Iterator[str]:
    """Each tag is stamped a millisecond after the one before, so no two samples share a time."""
    yield "timestamp,tag,value,quality\n"
    for moment, cells in _readings(rows):
        stamp = str(moment)
        for delay_ms, (tag, cell) in enumerate(zip(_CHANNELS, cells, strict=True)):
            yield f"{stamp}.{delay_ms:03},{tag},{cell},Good\n"


def _cost_of_reading(path: Path) -> tuple[float, float]:
    started_s = time.process_time()
    table = read_table(path)
    table.matrix(table.channel_names())
    table.times_s()
    return time.process_time() - started_s, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
