"""The record of each finished run of a user's model, so that an interrupted study can go on."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

from pydantic import ValidationError

from smr_edge.config.schema import Schema
from smr_edge.core.errors import InputError
from smr_edge.core.files import replacing

_END = b'{"finished": true}'


class _Header(Schema):
    format: Literal["smr uq runs"]
    version: Literal[1]
    model: str  # a digest of the model's files and settings


class LoggedRun(Schema):
    """One run: its inputs, and either its result or the cause of its failure."""

    inputs: dict[str, Any]
    value: float | None = None
    cause: str | None = None


def _key(inputs: Mapping[str, Any]) -> str:
    return json.dumps(inputs, sort_keys=True)


class RunLog:
    """A JSON Lines file: a header, a line for each run, and a last line once the study has finished.

    Earlier runs are used only if the model's digest is the same. `resume` None uses those of an interrupted
    study, True those of a finished one too, and False none. A log that is not used is kept as NAME.previous.
    """

    def __init__(self, path: Path, model_digest: str, resume: bool | None) -> None:
        self.path = path
        self.reused = 0
        header = _Header(format="smr uq runs", version=1, model=model_digest)
        runs: list[LoggedRun] = []
        if path.exists():
            earlier, runs, finished = self._read()
            if resume and earlier != header:
                raise InputError(f"{path}: the model has changed since these runs; leave out --resume")
            if earlier != header or resume is False or (finished and not resume):
                if runs:
                    path.replace(path.with_name(f"{path.name}.previous"))
                runs = []
            elif finished:
                runs = [run for run in runs if run.value is not None]  # failed runs get another try
        elif resume:
            raise InputError(f"{path}: there are no earlier runs to resume; leave out --resume")
        self._earlier = {_key(run.inputs): run for run in runs}
        with replacing(path) as scratch:
            lines = [line.model_dump_json(exclude_none=True) for line in (header, *runs)]
            scratch.write_text("\n".join(lines) + "\n", encoding="utf-8")

    def _read(self) -> tuple[_Header, list[LoggedRun], bool]:
        # What follows the last line break was cut short by the interruption.
        lines = self.path.read_bytes().split(b"\n")[:-1] or [b""]
        finished = lines[-1].strip() == _END
        number = 1
        try:
            header = _Header.model_validate_json(lines[0])
            runs = []
            for line in lines[1 : -1 if finished else None]:
                number += 1
                runs.append(LoggedRun.model_validate_json(line))
        except ValidationError:
            raise InputError(f"{self.path}, line {number}: not part of a log of runs; move it away") from None
        return header, runs, finished

    def earlier(self, inputs: Mapping[str, Any]) -> LoggedRun | None:
        """The earlier run with exactly these inputs, if there is one."""
        run = self._earlier.get(_key(inputs))
        self.reused += run is not None
        return run

    def add(self, run: LoggedRun) -> None:
        self._append(run.model_dump_json(exclude_none=True).encode())

    def finish(self) -> None:
        self._append(_END)

    def _append(self, line: bytes) -> None:
        with self.path.open("ab") as file:
            file.write(line + b"\n")
