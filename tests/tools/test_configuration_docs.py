import re
from typing import get_args

import pytest
from pydantic import BaseModel

from smr_edge.config.console import ConsoleConfig
from smr_edge.config.controller import Config
from smr_edge.tag_import.spellings import COLUMNS
from smr_sim.model import ModelConfig
from smr_sim.reflood.case import Case
from smr_sim.scenario import Scenario
from smr_tools.rig.external import TagMap
from smr_training.uq.study import Study


def keys_of(kind):
    if isinstance(kind, type) and issubclass(kind, BaseModel):
        kind.model_rebuild()
        for name, field in kind.model_fields.items():
            yield kind.__name__, field.alias or name
            yield from keys_of(field.annotation)
    for inner in get_args(kind):
        yield from keys_of(inner)


def code_words(page):
    """Words in a code span, and keys in an example. The same word in a sentence documents nothing."""
    text = page.read_text()
    parts = text.split("```")
    spans = re.findall(r"`([^`]+)`", "".join(parts[::2]))
    examples = [*parts[1::2], *re.findall(r"^    .*\n", text, re.MULTILINE)]
    return {*re.findall(r"\w+", " ".join(spans)), *re.findall(r"(\w+):", "".join(examples))}


@pytest.fixture
def docs(request):
    return request.config.rootpath / "docs"


@pytest.mark.parametrize("schema", [Config, ConsoleConfig, Scenario, ModelConfig, TagMap, Case, Study])
def test_every_key_is_in_the_reference_or_on_a_page_that_it_links_to(docs, schema):
    reference = docs / "configuration.md"
    pages = [
        reference,
        *(docs / name for name in set(re.findall(r"\]\(([\w-]+\.md)", reference.read_text()))),
    ]
    documented = set().union(*(code_words(page) for page in pages))
    keys = set(keys_of(schema))
    assert len(keys) > len(schema.model_fields)
    missing = sorted(f"{owner}.{key}" for owner, key in keys if key not in documented)
    assert not missing, f"documented nowhere: {', '.join(missing)}"


def test_every_column_of_a_tag_list_is_documented(docs):
    assert not COLUMNS.keys() - code_words(docs / "tag-lists.md")
