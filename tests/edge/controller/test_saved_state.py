import json
from pathlib import Path
from typing import Annotated

import numpy as np
import pytest

from smr_edge.config.controller import load_config
from smr_edge.controller.controller import Controller
from smr_edge.core.errors import InputError
from smr_edge.core.findings import Fact
from smr_edge.core.frame import Floats
from smr_edge.core.state import Saved, Stateful
from support.kiln import Loop, kiln_config

STORED_KEYS = Path(__file__).with_name("stored_keys.txt")
NAMED_BY_USERS = ("records", "alone_s", "failed_s", "operator", "failure", "margin", "smooth", "drift")


class Part(Stateful):
    _levels: Annotated[Floats, Saved("levels")]
    _facts: Annotated[list[Fact], Saved("facts")]

    def __init__(self, size=2):
        self._levels, self._facts, self.not_saved = np.zeros(size), [], 0


def key_paths(saved, place=""):
    if isinstance(saved, dict) and saved and place.rpartition(".")[2] not in NAMED_BY_USERS:
        for key, item in saved.items():
            yield from key_paths(item, f"{place}.{key}" if place else key)
    elif isinstance(saved, list) and saved and isinstance(saved[0], dict):
        for item in saved:
            yield from key_paths(item, f"{place}[]")
    else:
        yield place


def test_no_stored_key_has_gone(tmp_path):
    """A key that is renamed or removed needs a step in `migrations.py`. New keys are added to the list."""
    loop = Loop(kiln_config(tmp_path))
    loop.kiln.smoke = 60
    loop.run(2)
    record = next(iter(loop.controller.snapshot()["supervisor"]["alarms"]["records"].values()))
    present = {*key_paths(Controller(load_config()).snapshot()), *key_paths(record, "an alarm's record")}
    assert not set(STORED_KEYS.read_text().splitlines()) - present
    assert not [path for path in present if "._" in path]


def test_declared_state_comes_back_with_its_types():
    first, second = Part(), Part()
    first._levels[1], first.not_saved = np.nan, 7
    first._facts.append(Fact("limit", "smoke", "high", ("smoke",)))
    saved = first.snapshot()
    first._facts.clear()
    second.restore(json.loads(json.dumps(saved)))
    assert set(saved) == {"levels", "facts"}
    np.testing.assert_array_equal(second._levels, [0, np.nan])
    assert (second._facts[0].rests_on, second.not_saved) == (("smoke",), 0)


def test_state_of_another_shape_or_type_is_refused():
    with pytest.raises(InputError, match="another configuration"):
        Part(3).restore(Part(2).snapshot())
    with pytest.raises(ValueError, match="valid string"):
        Part().restore({"levels": [0, 0], "facts": [[1, 2, 3]]})
