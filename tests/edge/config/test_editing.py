import pytest
import yaml
from hypothesis import example, given, settings
from hypothesis import strategies as st

from smr_edge.config.editing import EditableYaml
from smr_edge.config.loading import shipped
from smr_edge.core.errors import InputError


@pytest.fixture(scope="module")
def opened(tmp_path_factory):
    path = tmp_path_factory.mktemp("editing") / "file.yaml"

    def open_text(text):
        path.write_text(text, encoding="utf-8")
        return EditableYaml(path)

    return open_text


@pytest.mark.parametrize("name", ["controller", "diagnosis", "margins", "plant"])
def test_the_shipped_files_keep_every_comment(name):
    path = shipped("configs", f"{name}.yaml")
    file = EditableYaml(path)
    file.content["version"] = 99
    edited = file.edited_text()
    comments = [line[line.index("# ") :] for line in path.read_text().splitlines() if "# " in line]
    assert "version: 99" in edited and comments
    assert [comment for comment in comments if comment not in edited] == []


def test_a_formula_that_goes_on_with_a_minus_does_not_set_the_indent(opened):
    text = "terms:\n  lost: >-\n    a\n    - b\n  gain: 1\n"
    file = opened(text)
    file.content["terms"]["gain"] = 2
    assert file.edited_text() == text.replace("1", "2")


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("items:\n  - a: 1  # one\n", "items:\n  - a: 1  # one\n  - {b: 2}\n"),
        ("items:\n- {a: 1}  # one\n", "items:\n- {a: 1}  # one\n- {b: 2}\n"),
        ("items:\n  - a: {c: 1}\n", "items:\n  - a: {c: 1}\n  - {b: 2}\n"),
        ("items:  # none yet\n", "items:  # none yet\n  - {b: 2}\n"),
        ("items: []  # none yet\n", "items:     # none yet\n  - {b: 2}\n"),
    ],
)
def test_an_item_is_added_above_the_comment_that_heads_the_next_key(opened, before, after):
    start, end = "# Title\n---\n", "\n# About z\nz: on\n"
    file = opened(start + before + end)
    file.content["items"] = [*(file.content["items"] or ()), {"b": 2}]
    assert file.edited_text() == start + after + end


def test_a_comment_that_would_be_lost_stops_the_change(opened):
    file = opened("note: 'pump #2'\nrange: {low: 0,  # by the data sheet\n  high: 5}\n")
    file.content["note"] = "fan"
    with pytest.raises(InputError, match="line 2: this comment would be lost"):
        file.save()


def test_a_shared_mapping_is_not_changed_for_both_but_a_merged_key_is_overridden(opened):
    text = "a: &shared {x: 1}\nb: *shared\nc: {<<: *shared}\n"
    file = opened(text)
    file.content["a"]["x"] = 2
    with pytest.raises(InputError, match="alias"):
        file.edited_text()
    file = opened(text)
    file.content["c"]["x"] = 2
    assert yaml.safe_load(file.edited_text()) == {"a": {"x": 1}, "b": {"x": 1}, "c": {"x": 2}}


KEYS = st.sampled_from("abcd")
TEXTS = st.text("é #:,'x?[", max_size=4) | st.sampled_from(["on", "No", "1:20", "010", "1e3", "~"])
VALUES = st.recursive(
    st.none() | st.integers(-9, 9) | st.floats(-1e-7, 1e20) | TEXTS,
    lambda inner: (
        st.dictionaries(KEYS, inner, max_size=3) | st.lists(st.dictionaries(KEYS, inner), max_size=2)
    ),
    max_leaves=8,
)
DOCUMENTS = st.dictionaries(KEYS, VALUES, min_size=1)


def grown(old, more):
    if isinstance(old, dict) and isinstance(more, dict):
        return old | {key: grown(old.get(key), value) for key, value in more.items()}
    if isinstance(old, list) and isinstance(more, list):
        return old + more
    return old if isinstance(old, dict | list) else more


@settings(derandomize=True, max_examples=30)
@given(DOCUMENTS, DOCUMENTS, st.sampled_from([True, False, None]))
@example({"a": 1}, {"b": 1e-7, "c": "on"}, False)
def test_any_layout_takes_any_addition(opened, old, more, flow):
    file = opened(f"# first\n{yaml.safe_dump(old, default_flow_style=flow, allow_unicode=True)}# last")
    file.content = grown(old, more)
    result = file.edited_text()
    assert yaml.safe_load(result) == grown(old, more)
    assert result.startswith("# first\n") and "# last\n" in result
