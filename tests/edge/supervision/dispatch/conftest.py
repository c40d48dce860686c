"""Fixtures for the tests of dispatch."""

import pytest

from support.dispatch import dispatching


@pytest.fixture
def loop(tmp_path):
    return dispatching(tmp_path)


@pytest.fixture
def following(tmp_path):
    """At 60 %, with a demand of 60 % that a person has allowed it to follow."""
    loop = dispatching(tmp_path, demand="wanted")
    loop.kiln.wanted = lambda time_s: 60.0
    loop.run(12)
    assert loop.ask("follow").accepted
    return loop
