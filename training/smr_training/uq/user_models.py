"""A user's own model, run once for each sample: what the kinds share, and a Python function."""

import hashlib
import importlib.util
import inspect
import math
import sys
import warnings
from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import BrokenExecutor
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from smr_edge.core.errors import InputError, OperationError
from smr_training.parallel import parallel_map
from smr_training.uq.models import Inputs, Outputs, StudyModel, rows_of
from smr_training.uq.run_log import LoggedRun, RunLog

DEFAULT_OUTPUT = "result"
_FAILURES_BEFORE_GIVING_UP = 20  # with no success among them
_LONGEST_CAUSE = 300


class RunError(Exception):
    """One run gave no result. The study goes on, and counts it."""


class UserModel(StudyModel):
    """A model that may be slow and may fail. Each finished run goes into `log`, if there is one."""

    digest: str  # of all that is known to decide the results
    log: RunLog | None = None
    _has_succeeded = False

    @abstractmethod
    def run_once(self, values: Mapping[str, Any]) -> float:
        """The result for one sample. Raises RunError if there is none."""

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"log": None}  # workers need none of the earlier runs

    def run(self, inputs: Inputs, jobs: int | None = None, *, curves: bool = True) -> Outputs:
        """Run each sample that the log does not hold yet, and return the results of all in order."""
        samples = rows_of(inputs)
        earlier = [self.log.earlier(values) if self.log else None for values in samples]
        runs = {index: run for index, run in enumerate(earlier) if run is not None}
        self._has_succeeded |= any(run.value is not None for run in runs.values())
        waiting = [(index, values) for index, values in enumerate(samples) if index not in runs]
        try:
            # joblib warns of the tasks that it cancels when the study gives up.
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", category=UserWarning, module="joblib")
                for index, run in parallel_map(self._run_on_worker, waiting, "Running", jobs, ordered=False):
                    runs[index] = run
                    self._record(run, len(runs))
        except BrokenExecutor:
            raise OperationError(
                "the model ended its worker process. Run it as a command, so that a crash is one failed run"
            ) from None
        in_order = [runs[index] for index in range(len(samples))]
        values = np.array([run.value for run in in_order], dtype=float)  # None becomes NaN
        return Outputs.exact(values, [run.cause for run in in_order])

    def _record(self, run: LoggedRun, count: int) -> None:
        if self.log:
            self.log.add(run)
        self._has_succeeded |= run.value is not None
        if count >= _FAILURES_BEFORE_GIVING_UP and not self._has_succeeded:
            raise InputError(f"the first {count} runs all failed; the last: {run.cause}")

    def _run_on_worker(self, sample: tuple[int, dict[str, Any]]) -> tuple[int, LoggedRun]:
        index, values = sample
        try:
            value = self.run_once(values)
            if not math.isfinite(value):
                raise RunError(f"the result is {value}")
        except RunError as error:
            return index, LoggedRun(inputs=values, cause=str(error)[:_LONGEST_CAUSE])
        return index, LoggedRun(inputs=values, value=value)


def digest_of_model(settings: object, files: Sequence[Path]) -> str:
    """A digest of a model's settings and of the content of its files."""
    digest = hashlib.sha256(repr(settings).encode())
    for path in files:
        try:
            with path.open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
        except OSError as error:
            raise InputError(f"{path}: {error.strerror}") from None
    return digest.hexdigest()


@cache
def _import_function(path: Path, name: str, digest: str) -> Callable[..., Any]:
    """Import once in each process. The digest in the cache's key makes an edited file load again."""
    spec = importlib.util.spec_from_file_location(f"smr_uq_model_{digest[:16]}", path)
    if spec is None:
        raise InputError(f"model.python: {path} is not a .py file")
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))  # so that it can import the files beside it
    try:
        # Compiled from the source: cached bytecode can miss an edit made within the same second.
        exec(compile(path.read_bytes(), path, "exec"), vars(module))
    except (Exception, SystemExit) as error:
        raise InputError(f"model.python: {path} cannot be imported: {_described(error)}") from None
    function = getattr(module, name, None)
    if not callable(function):
        raise InputError(f"model.python: {path} has no function {name}")
    return function


def _described(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}"


class PythonModel(UserModel):
    """Calls a function with each sample's values as keyword arguments.

    It returns a number, or a mapping from which `output` picks one.
    """

    def __init__(
        self, function: str | Callable[..., Any], output: str | None, names: Sequence[str], folder: Path
    ) -> None:
        self.output, self._key = output or DEFAULT_OUTPUT, output
        self._source: tuple[Path, str] | Callable[..., Any]
        if isinstance(function, str):
            file, colon, name = function.rpartition(":")
            if not colon:
                raise InputError("model.python: expected FILE.py:FUNCTION")
            self._source = (folder / file).resolve(), name
            self.digest = digest_of_model((name, output), [self._source[0]])
            self.description = f"the function {function}"
        else:
            self._source = function
            name = getattr(function, "__name__", type(function).__name__)
            self.digest = digest_of_model((name, output), [])
            self.description = f"the function {name}"
        try:
            inspect.signature(self._function()).bind(**dict.fromkeys(names))
        except TypeError as error:
            raise InputError(f"{self.description} does not take the study's inputs: {error}") from None
        except ValueError:
            pass  # a compiled function may have no signature to check

    def _function(self) -> Callable[..., Any]:
        return (
            _import_function(*self._source, self.digest) if isinstance(self._source, tuple) else self._source
        )

    def run_once(self, values: Mapping[str, Any]) -> float:
        """Call the user's function on one sample, and return its number or raise a RunError."""
        function = self._function()
        try:
            result = function(**values)
        except (Exception, SystemExit) as error:
            raise RunError(_described(error)) from None
        if isinstance(result, Mapping):
            if self._key not in result:
                raise InputError(f"model.output: name one of the results {', '.join(map(str, result))}")
            result = result[self._key]
        try:
            return float(result)
        except (TypeError, ValueError, OverflowError):
            raise RunError(f"the result is not a number: {result!r}") from None
