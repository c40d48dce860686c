import pytest
import yaml

from smr_edge.config.controller import load_config, write_config
from smr_edge.config.graph import GraphConfig
from smr_edge.config.loading import load_yaml
from smr_edge.core.errors import InputError
from support.kiln import KILN, kiln_config

BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("nodes:\n  a: {}\n  a: {}\n", "line 3: 'a' is given twice"),
        ("nodes:\n  a: {}\n  b: {setle_s: 3}\n", r"line 3, nodes\.b\.setle_s: unknown key"),
        ("nodes:\n  a: {settle_s: .nan}\n", "line 2.*finite"),
        ("nodes:\n\ta: {}\n", "line 2"),
        ("", "expected YAML keys"),
        ("nodes: " + "[" * 99 + "]" * 99, "nested more than"),
        (BOMB, "holds more than"),
        ("version: 2\nnodes: {a: {}}\n", "line 1, version"),
    ],
    ids=range(8),
)
def test_a_bad_file_is_named_with_its_place_and_cause(tmp_path, text, cause):
    (tmp_path / "g.yaml").write_text(text)
    with pytest.raises(InputError, match=rf"g\.yaml.*{cause}"):
        load_yaml(tmp_path / "g.yaml", GraphConfig)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"guard": {"fresh": ["heet"]}}, "no channel named 'heet'"),
        ({"guard": {"shutdown": {"demand": -1}}}, "must lie in 0 to 100"),
        ({"guard": {"shutdown": {"burner": 0.5}}}, "whole number"),
        ({"supervision": {"target": "moon"}}, "no operating point named 'moon'"),
        ({"supervision": {"consequences": {"smokey": {}}}}, "no kind of fact named 'smokey'"),
        ({"graph": {"nodes": {"ghost": {}}}}, "to control the plant"),
        ({"graph": {"edges": [KILN["graph"]["edges"][0] | {"ramps": {"demand": 3}}]}}, "above its rate"),
        ({"schedule": [yaml.safe_load("{at: 18:00, target: low}")]}, "in quotes"),
    ],
)
def test_sections_must_agree(tmp_path, change, cause):
    with pytest.raises(InputError, match=cause):
        kiln_config(tmp_path, change)


def test_the_reference_configuration_survives_being_written(tmp_path):
    write_config(load_config(), tmp_path / "whole.yaml")
    assert load_config(tmp_path / "whole.yaml").as_written() == load_config().as_written()


def test_a_key_that_overrides_a_merged_one_is_not_given_twice(tmp_path):
    (tmp_path / "g.yaml").write_text(
        "nodes:\n"
        "  a: {arrive: {x: &wide {min: 0, max: 9}, y: &narrow {<<: *wide, max: 1}}}\n"
        "  b: {setpoints: {<<: *narrow}}\n"
    )
    assert load_yaml(tmp_path / "g.yaml", GraphConfig).nodes["a"].arrive["y"].max == 1
