"""Release 0.2.0 trained a bundle of each method on train.csv, and wrote its predictions for new.csv."""

import shutil
from pathlib import Path

import pytest

from smr_edge.tables.reader import read_table

COLUMNS = ["mean", "lower", "upper", "outside"]


@pytest.mark.parametrize("method", ["constant", "linear", "gp", "network", "forest"])
def test_a_surrogate_of_0_2_0_predicts_as_it_did(smr, tmp_path, method):
    shutil.unpack_archive(Path(__file__).with_name("surrogates-0.2.0.tar.xz"), tmp_path)
    assert smr("predict", tmp_path / method, tmp_path / "new.csv", "--out", tmp_path / "now.csv").status == 0
    then, now = (read_table(tmp_path / f"{name}.csv").matrix(COLUMNS) for name in (method, "now"))
    assert now == pytest.approx(then, rel=1e-7)
    assert 0 < then[:, -1].sum() < len(then)
