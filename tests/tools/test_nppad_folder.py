import numpy as np

from smr_edge.tables.writer import write_table
from smr_tools.benchmarks import nppad


def test_the_published_layout_is_labelled_from_the_onset_and_cut_at_1000_s(tmp_path):
    columns = {"TIME": 10.0 * np.arange(120), "WLR": np.ones(120)} | dict.fromkeys(
        nppad._CHANNELS, np.ones(120)
    )
    for run in ("LOCA/5", "LOCAC/26", "MD/1", "MD/2"):
        write_table(tmp_path / f"{run}.csv", columns)
    data = nppad.load(tmp_path)
    assert (data.classes, len(data.inputs)) == (("LOCA", "Normal"), 38)
    assert [data.labels[rows].tolist() for rows in data.runs] == [[1] * 11 + [0] * 90, [1] * 101]
