"""The files of a long series of runs: one line for each finished run, and a scenario for each that failed."""

import json
import os
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any, Generic, TypeVar

import yaml

from smr_edge.config.controller import Config
from smr_edge.core.errors import InputError
from smr_edge.core.files import replacing
from smr_edge.journal.setup import Setup
from smr_sim.definition import PlantDefinition
from smr_sim.scenario import Scenario

Result = TypeVar("Result")


def settings_of(config: Config, definition: PlantDefinition) -> dict[str, str]:
    """Digests of all that decides a run, for the header of a results file."""
    return {"setup": Setup.of(config).digest, "model": definition.digest()}


def _whole_lines(path: Path) -> bytes:
    """What follows the last line break was cut short by a kill, or is being written."""
    content = path.read_bytes()
    return content[: content.rfind(b"\n") + 1]


def read_results(path: Path, header: dict[str, Any], result_type: Callable[..., Result]) -> list[Result]:
    """The results that a file holds. Raises an InputError if its header is another."""
    try:
        stored, *rows = map(json.loads, _whole_lines(path).splitlines())
        if stored != header:
            raise InputError(
                f"{path}: holds runs with other settings, models or software; name another --out"
            )
        return [result_type(**row) for row in rows]
    except (ValueError, TypeError, KeyError, RecursionError):
        raise InputError(f"{path}: is not a file of results") from None


class ResultsFile(Generic[Result]):
    """A header line with the settings, then one dataclass a line. A stopped series goes on from it."""

    def __init__(self, path: Path, header: dict[str, Any], result_type: Callable[..., Result]) -> None:
        self._path = path
        if not path.exists():
            with replacing(path) as scratch:
                scratch.write_text(json.dumps(header) + "\n")
        self.finished = read_results(path, header, result_type)
        with path.open("r+") as file:
            file.truncate(len(_whole_lines(path)))

    def add(self, result: Any) -> None:
        with self._path.open("a") as file:
            print(json.dumps(asdict(result)), file=file)


def write_scenario(scenario: Scenario, overrides: dict[str, Any], folder: Path) -> None:
    """Save a drawn run as a file that `smr hil` repeats."""
    document: dict[str, Any] = scenario.model_dump(mode="json", exclude_unset=True) | {
        "controller": overrides
    }
    for request in document.get("requests", ()):
        if "schedule" in request:  # relative to the scenario's file, so that the folder can be moved
            request["schedule"] = os.path.relpath(request["schedule"], folder)
    with replacing(folder / f"{scenario.name}.yaml") as scratch:
        scratch.write_text(yaml.safe_dump(document, sort_keys=False, default_flow_style=None, width=110))
