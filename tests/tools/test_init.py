import pytest

from smr_edge.config.controller import load_config, with_paths
from smr_edge.config.loading import shipped
from smr_edge.controller.controller import Controller
from smr_edge.journal.setup import Setup


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def test_the_copy_is_the_reference_and_works_after_a_move(smr, tmp_path):
    assert smr("init", tmp_path / "made" / "here").status == 0
    moved = (tmp_path / "made" / "here").rename(tmp_path / "moved")
    config, paths = load_config(moved), []
    with_paths(config.as_written(), paths.append)
    assert len(paths) >= 3
    assert all(path.exists() and path.resolve().is_relative_to(moved) for path in paths)
    assert Setup.of(config).digest == Setup.of(load_config()).digest
    Controller(config, "autonomous")
    assert (moved / "plant.yaml").read_text() == shipped("configs", "plant.yaml").read_text()
    assert (moved / "models" / "fuel-un").is_dir()  # which a comment offers


@pytest.mark.parametrize("options", [(), ("--blank",)])
@pytest.mark.parametrize("dangling", [False, True])
def test_it_replaces_nothing(smr, tmp_path, options, dangling):
    mine = tmp_path / "plant.yaml"
    mine.symlink_to("nowhere") if dangling else mine.write_text("mine")
    before = contents(tmp_path)
    outcome = smr("init", tmp_path, *options)
    assert outcome.status == 2 and "plant.yaml: exists already" in outcome.err
    assert contents(tmp_path) == before


def test_a_failure_half_way_leaves_nothing(smr, tmp_path):
    (tmp_path / "models").write_text("a file where a folder must go")
    before = contents(tmp_path)
    outcome = smr("init", tmp_path)
    assert outcome.status == 2 and "models" in outcome.err
    assert contents(tmp_path) == before


def test_a_blank_start_needs_one_row_and_shares_no_identity(smr, tmp_path):
    identities = set()
    for folder in (tmp_path / "a", tmp_path / "b"):
        smr("init", folder, "--blank")
        with (folder / "tags.csv").open("a") as file:
            file.write("level,,40001,REAL,m,0,5,,\n")
        assert smr("import-tags", folder / "tags.csv", folder).status == 0
        config = load_config(folder)
        Controller(config, "advisory")
        assert config.authority == "advisory"
        identities.add(config.plant.identity)
    assert len(identities) == 2
