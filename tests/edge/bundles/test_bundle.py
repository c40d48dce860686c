import hashlib
import os
import shutil
from pathlib import Path

import numpy as np
import pytest

from smr_edge.bundles.bundle import Bundle, Input, Manifest, load_bundle, save_bundle
from smr_edge.core.errors import InputError
from support.kiln import kiln_config


def bundle(name="smoke", unit="%"):
    manifest = Manifest(kind="anomaly", inputs=[Input(name=name, unit=unit)], data_digest="x", seed=0)
    return Bundle(manifest, {"mean": np.arange(3.0)})


def test_a_bundle_comes_back_whole_and_damage_is_noticed(tmp_path):
    save_bundle(bundle(), tmp_path / "m")
    assert load_bundle(tmp_path / "m").arrays["mean"].tolist() == [0, 1, 2]
    with pytest.raises(InputError, match="where classifier is needed"):
        load_bundle(tmp_path / "m", "classifier")
    with open(tmp_path / "m/arrays.npz", "ab") as file:
        file.write(b"!")
    with pytest.raises(InputError, match="checksum"):
        load_bundle(tmp_path / "m")


def test_saving_destroys_nothing_of_the_users(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(InputError, match="not a model bundle"):
        save_bundle(bundle(), tmp_path)
    save_bundle(bundle(), tmp_path / "m")
    (tmp_path / "notes.txt").rename(tmp_path / "m/notes.txt")
    save_bundle(bundle("heat"), tmp_path / "m")
    assert (tmp_path / "m/notes.txt").read_text() == "mine"
    assert load_bundle(tmp_path / "m").input_names == ["heat"]


def test_channels_and_units_must_match_the_plant(tmp_path):
    plant = kiln_config(tmp_path).plant
    assert bundle().columns_in(plant).tolist() == [2]
    with pytest.raises(InputError, match="expects smoke in ppm"):
        bundle(unit="ppm").columns_in(plant)
    with pytest.raises(InputError, match="needs the channel 'soot'"):
        bundle("soot").columns_in(plant)


def test_another_programs_manifest_is_not_overwritten(tmp_path):
    (tmp_path / "manifest.json").write_text('{"name": "my web page"}')
    with pytest.raises(InputError, match="not a model bundle"):
        save_bundle(bundle(), tmp_path)
    assert "my web page" in (tmp_path / "manifest.json").read_text()


def test_saving_leaves_the_target_of_a_link_alone(tmp_path):
    save_bundle(bundle(), tmp_path / "old")
    shutil.copytree(tmp_path / "old", tmp_path / "new", copy_function=os.symlink)
    save_bundle(bundle("heat"), tmp_path / "new")
    assert [load_bundle(tmp_path / name).input_names for name in ("old", "new")] == [["smoke"], ["heat"]]


def test_the_working_folder_is_not_swapped_away(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match="working folder"):
        save_bundle(bundle(), Path())


def test_arrays_that_are_not_an_archive_are_refused_whatever_the_checksum(tmp_path):
    save_bundle(bundle(), tmp_path / "m")
    manifest, arrays = tmp_path / "m/manifest.json", tmp_path / "m/arrays.npz"
    digests = [hashlib.sha256(content).hexdigest() for content in (arrays.read_bytes(), b"words")]
    manifest.write_text(manifest.read_text().replace(*digests))
    arrays.write_bytes(b"words")
    with pytest.raises(InputError, match="not an archive"):
        load_bundle(tmp_path / "m")
