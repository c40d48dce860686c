import re
from pathlib import Path

import pytest

from smr_tools.cli import PackageGroup, _root_command

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
SMR = _root_command()
BENCHMARKS = PackageGroup("benchmarks", "benchmarks.commands")


def prose(page):
    return "".join(page.read_text().split("```")[::2])


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.+)$", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", prose(page)):
        name, _, anchor = link.partition("#")
        yield (page.parent / name).resolve() if name else page, anchor


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_anchors_resolve(page):
    broken = [
        f"{target.name}#{anchor}"
        for target, anchor in links(page)
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]
    assert not broken


def test_the_readme_lists_every_page():
    assert not set(PAGES[1:]) - {target for target, _ in links(PAGES[0])}


def command_lines(page, program="smr"):
    """What follows the program's name in a code span or an example, up to a comment."""
    text = page.read_text().replace("\\\n", " ")
    spans = re.findall(rf"`(?:[^`\n]* )?{program} ([^`]+)`", prose(page))
    examples = re.findall(rf"^(?: {{4}}|\$ )?{program} (.+)", text, re.MULTILINE)
    return [line.partition("#")[0] for line in spans + examples]


def resolve(command, words):
    for word in [*words, ""]:
        if not isinstance(command, PackageGroup):
            break
        if inner := command.get_command(None, word):
            command = inner
        elif command.name == "bench":
            command = command.get_command(None, "board")
        elif word.islower() and not word.startswith("-"):
            pytest.fail(f"no such command: smr {' '.join(words)}")
    return command


def options(command):
    if isinstance(command, PackageGroup):
        inner = (options(command.get_command(None, name)) for name in command.list_commands(None))
        return {name for option in command.params for name in option.opts}.union(*inner)
    return {"--help", *(name for option in command.params for name in option.opts + option.secondary_opts)}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_commands_and_options_exist(page):
    for program, root in (("smr", SMR), ("python -m benchmarks", BENCHMARKS)):
        for line in command_lines(page, program):
            assert not set(re.findall(r"--[a-z][\w-]*", line)) - options(resolve(root, line.split())), line
    installers = {"--root"}
    named = set(re.findall(r"`(--[a-z][\w-]*)", prose(page)))
    assert not named - options(SMR) - options(BENCHMARKS) - installers


def test_every_benchmark_has_its_figures():
    lines = command_lines(ROOT / "docs/figures.md", "python -m benchmarks")
    assert not set(BENCHMARKS.list_commands(None)) - {line.split()[0] for line in lines}


def test_every_command_is_listed():
    listed = {line.split()[0] for line in command_lines(ROOT / "docs/commands.md")}
    assert not set(SMR.list_commands(None)) - listed
