"""How the table reader's time and memory grow with the size of a CSV file."""

import tempfile
import time
import tracemalloc
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from smr_edge.tables.reader import read_table
from smr_edge.tables.writer import write_table

_CHANNELS = 38


def measure(rows: int) -> Iterator[str]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "history.csv")
        values = np.random.default_rng(0).normal(300, 10, (_CHANNELS, 1000)).round(3)
        write_table(path, {f"channel_{index}": column for index, column in enumerate(values)})
        header, _, thousand = path.read_text().partition("\n")
        for thousands in (max(1, rows // 1000), 10 * max(1, rows // 1000)):
            path.write_text(f"{header}\n{thousand * thousands}")
            started_s = time.process_time()
            _read(path)
            cpu_s = time.process_time() - started_s
            tracemalloc.start()
            _read(path)
            peak_mib = tracemalloc.get_traced_memory()[1] / 2**20
            tracemalloc.stop()
            yield f"{1000 * thousands:,} rows: {cpu_s:.1f} CPU s, peak {peak_mib:.0f} MiB"


def _read(path: Path) -> None:
    table = read_table(path)
    table.matrix(table.channel_names())
