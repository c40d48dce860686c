"""The procedures of the manual, for tests to follow."""

import re
import shlex
import textwrap
from pathlib import Path

from smr_edge.config.controller import write_config

DOCS = Path(__file__).parents[2] / "docs"


def blocks(page, heading, language):
    """The fenced examples in one language between a heading and the next."""
    section = re.search(rf"^#+ {heading}\n(.*?)(?=^#|\Z)", (DOCS / f"{page}.md").read_text(), re.M | re.S)[1]
    return [textwrap.dedent(block) for block in re.findall(rf"```{language}\n(.*?)```", section, re.S)]


def commands(page, heading, program="smr"):
    """The arguments of each command line in a section."""
    lines = [shlex.split(line) for block in blocks(page, heading, "sh") for line in block.splitlines()]
    assert lines and all(words[0] == program for words in lines)
    return [words[1:] for words in lines]


def follow(smr, page, heading):
    """Run a section's commands. Each must succeed."""
    outcomes = [smr(*arguments) for arguments in commands(page, heading)]
    assert [outcome.err for outcome in outcomes if outcome.status] == []
    return outcomes


def work_in(folder, monkeypatch):
    """Be a person whose shell stands in `folder`, on a box whose state folder is `state` there."""
    monkeypatch.chdir(folder)
    monkeypatch.setenv("SMR_STATE_DIR", str(folder / "state"))


def save_as_my_plant(station, folder):
    """Write what a station runs, with its plant's present address, as the manual's `my-plant`."""
    write_config(station.runtime.session.controller.config, folder / "my-plant/controller.yaml")
    return folder / "my-plant/controller.yaml"
