"""The files of a long series of runs: one line for each finished run, and a scenario for each that failed."""

import json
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


class ResultsFile(Generic[Result]):
    """A header line with the settings, then one dataclass a line. A stopped series goes on from it."""

    def __init__(self, path: Path, header: dict[str, Any], result_type: Callable[..., Result]) -> None:
        self._path = path
        if not path.exists():
            with replacing(path) as scratch:
                scratch.write_text(json.dumps(header) + "\n")
        # What follows the last line break was cut short by a kill.
        text = path.read_text()
        whole = text[: text.rfind("\n") + 1]
        try:
            stored, *rows = map(json.loads, whole.splitlines())
            if stored != header:
                raise InputError(
                    f"{path}: holds runs with other settings, models or software; name another --out"
                )
            self.finished = [result_type(**row) for row in rows]
        except (ValueError, TypeError, KeyError):
            raise InputError(f"{path}: is not a file of results") from None
        with path.open("r+") as file:
            file.truncate(len(whole))

    def add(self, result: Any) -> None:
        with self._path.open("a") as file:
            print(json.dumps(asdict(result)), file=file)


def write_scenario(scenario: Scenario, overrides: dict[str, Any], folder: Path) -> None:
    """Save a drawn run as a file that `smr hil` repeats."""
    document = scenario.model_dump(mode="json", exclude_unset=True) | {"controller": overrides}
    with replacing(folder / f"{scenario.name}.yaml") as scratch:
        scratch.write_text(yaml.safe_dump(document, sort_keys=False, default_flow_style=None, width=110))
