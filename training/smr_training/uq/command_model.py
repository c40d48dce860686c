"""A user's external program as a study's model. Values reach it as text, and never through a shell."""

import contextlib
import os
import re
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from smr_edge.core.errors import InputError
from smr_training.uq.study import ModelChoice
from smr_training.uq.user_models import DEFAULT_OUTPUT, RunError, UserModel, digest_of_model

# Not string.Template or Jinja: input decks use $, ${...}, {# and {% for their own ends.
_PLACEHOLDER = re.compile(r"\{\{\s*([^{}:\n]+?)\s*(?::([^{}\n]*?)\s*)?\}\}")
_BYTES_AS_THEY_ARE: dict[str, Any] = {"encoding": "utf-8", "errors": "surrogateescape"}


def fill(text: str, values: Mapping[str, Any]) -> str:
    """Replace each {{name}} by its value in full, and each {{name:FORMAT}} by it in a Python format."""

    def replacement(match: re.Match[str]) -> str:
        name, form = match.groups()
        if name not in values:
            raise InputError(f"{match[0]} is not a sampled or fixed input")
        try:
            return format(values[name], form or "")
        except ValueError as error:
            raise InputError(f"{match[0]}: {error}") from None

    return _PLACEHOLDER.sub(replacement, text)


class CommandModel(UserModel):
    """Runs a program in an empty folder of its own, with the filled template, and reads one number back."""

    def __init__(self, choice: ModelChoice, example: Mapping[str, Any], folder: Path) -> None:
        """`example` has a value for each input, to check the template before any run."""
        assert choice.command is not None
        self._choice, folder = choice, folder.resolve()
        self.output = choice.output or DEFAULT_OUTPUT
        self.description = f"the command {' '.join(choice.command)}"
        self._copied = [folder / name for name in choice.files]
        sources = list(self._copied)
        self._input_file, self._template = None, ""
        if choice.template is not None:
            self._input_file = Path(choice.input_file or Path(choice.template).name)
            self._template = _read_template(folder / choice.template)
            sources.append(folder / choice.template)

        # A word that names a file beside the study means that file, unless the run has its own of that name.
        own = {self._input_file, Path(choice.result_file or ""), *(Path(file.name) for file in self._copied)}
        self._program = _find_program(choice.command[0], folder)
        self._arguments: list[str | Path] = [
            folder / word if Path(word) not in own and os.path.isfile(folder / word) else word
            for word in choice.command[1:]
        ]
        sources += [self._program, *(word for word in self._arguments if isinstance(word, Path))]
        self.digest = digest_of_model(choice.model_dump(mode="json", exclude={"timeout_s"}), sources)
        self._check_placeholders(example)

    def _check_placeholders(self, example: Mapping[str, Any]) -> None:
        texts = [(f"model.template {self._choice.template}", self._template)]
        texts += [("model.command", word) for word in self._arguments if isinstance(word, str)]
        used = set()
        for place, text in texts:
            try:
                fill(text, example)
            except InputError as error:
                raise InputError(f"{place}: {error}") from None
            used |= {match[1] for match in _PLACEHOLDER.finditer(text)}
        for name in example:
            if name not in used:
                raise InputError(
                    f"{name} would have no effect: put {{{{{name}}}}} in the template or command"
                )

    def run_once(self, values: Mapping[str, Any]) -> float:
        """Run the command on one sample in a scratch folder, and return its result or raise a RunError."""
        arguments = [word if isinstance(word, Path) else fill(word, values) for word in self._arguments]
        with tempfile.TemporaryDirectory(prefix="smr-uq-") as scratch:
            folder = Path(scratch, "run")
            folder.mkdir()
            for file in self._copied:
                shutil.copy(file, folder)
            if self._input_file is not None:
                (folder / self._input_file).parent.mkdir(parents=True, exist_ok=True)
                (folder / self._input_file).write_bytes(
                    fill(self._template, values).encode(**_BYTES_AS_THEY_ARE)
                )
            printed, errors = Path(scratch, "stdout"), Path(scratch, "stderr")
            status = self._execute([self._program, *arguments], folder, printed, errors)
            if status:
                ending = f"exit status {status}" if status > 0 else f"ended by signal {-status}"
                said = _last_line(_text_of(errors)) or _last_line(_text_of(printed))
                raise RunError(f"{ending}: {said}" if said else ending)
            if self._choice.result_file is None:
                return self._number_in(_text_of(printed))
            if not (folder / self._choice.result_file).is_file():
                raise RunError(f"it wrote no {self._choice.result_file}")
            return self._number_in(_text_of(folder / self._choice.result_file))

    def _execute(self, words: list[str | Path], folder: Path, printed: Path, errors: Path) -> int:
        with printed.open("wb") as stdout, errors.open("wb") as stderr:
            try:
                process = subprocess.Popen(
                    words, cwd=folder, stdin=subprocess.DEVNULL, stdout=stdout, stderr=stderr, process_group=0
                )
            except OSError as error:
                raise InputError(f"model.command: {self._program} cannot be run: {error.strerror}") from None
        try:
            return process.wait(self._choice.timeout_s)
        except subprocess.TimeoutExpired:
            raise RunError(f"it did not end within timeout_s, {self._choice.timeout_s:g} s") from None
        finally:
            if process.returncode is None:
                # The whole group, since a wrapper script would leave its solver running.
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                process.wait()

    def _number_in(self, text: str) -> float:
        pattern = self._choice.result_pattern
        if pattern is None:
            found = _last_line(text)
        elif matches := re.findall(pattern.pattern, text, re.MULTILINE):
            found = matches[-1]
        else:
            raise RunError("result_pattern matches nothing in its output")
        try:
            return float(found.lower().replace("d", "e"))  # Fortran writes 1.5D+03
        except ValueError:
            advice = "; pick the number with result_pattern" if pattern is None else ""
            raise RunError(f"its result is not a number: {found[:80]!r}{advice}") from None


def _find_program(word: str, folder: Path) -> Path:
    found = shutil.which(folder / word) or (None if os.sep in word else shutil.which(word))
    if found is None:
        raise InputError(f"model.command: {word} is not an executable file beside the study or on the PATH")
    return Path(found).absolute()


def _read_template(path: Path) -> str:
    try:
        content = path.read_bytes()
    except OSError as error:
        raise InputError(f"model.template: {path}: {error.strerror}") from None
    if b"\0" in content:
        raise InputError(f"model.template: {path} is UTF-16 or binary; save it as plain text")
    return content.decode(**_BYTES_AS_THEY_ARE)


def _text_of(path: Path) -> str:
    return path.read_text(encoding="utf-8-sig", errors="replace")


def _last_line(text: str) -> str:
    return text.strip().rpartition("\n")[2].strip()
