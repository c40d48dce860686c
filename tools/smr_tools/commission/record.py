"""What a commissioning has found so far. It is saved after each step, so that a stopped one can go on."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError

from smr_edge.core.errors import InputError
from smr_edge.core.files import replacing
from smr_tools.campaign.comparison import CampaignResult
from smr_tools.commission.signatures import FaultAnalysis
from smr_tools.commission.sizing import Sizes
from smr_tools.rig.measure import EdgeMeasurement
from smr_tools.sweep.verdicts import SweepResult

RECORD_FILE = "commission.json"


class LeftOut(Exception):
    """Raised by a step that the given files do not allow. The message says why."""


class StepOutcome(BaseModel):
    """What one finished step has to say."""

    lines: list[str]
    left_out: bool = False  # the lines then say why
    seconds: float  # by the clock


class ClassScore(BaseModel):
    """How the classifier did on the held-out runs of one fault."""

    onsets: int
    named: int
    median_delay_s: float | None
    mistaken_for: list[str]


class Record(BaseModel):
    """The content of `commission.json`."""

    version: Literal[1] = 1
    inputs: dict[str, str]  # the options, and digests of the files, that decide the result
    steps: dict[str, StepOutcome] = {}
    sizes: Sizes | None = None
    failed_runs: list[str] = []  # training runs in which the model failed
    class_scores: dict[str, ClassScore] = {}
    false_fault_runs: int = 0  # held-out runs in which the classifier called a healthy row a fault
    balance_coefficients: dict[str, float] = {}
    balance_limits: dict[str, dict[float, float]] = {}
    faults: FaultAnalysis | None = None
    history_alarms: dict[str, int] = {}  # by model, its alarms on the healthy history that was held out
    edges: list[EdgeMeasurement] = []
    sweep: list[SweepResult] = []
    sweep_channels: dict[str, str] = {}  # by case, the instrument that failed
    campaign: list[CampaignResult] = []
    fit_for_autonomy: bool | None = None  # None until every step has ended

    def has_done(self, step: str) -> bool:
        return step in self.steps and not self.steps[step].left_out

    def save(self, out: Path) -> None:
        with replacing(out / RECORD_FILE) as scratch:
            scratch.write_text(self.model_dump_json(indent=1) + "\n", encoding="utf-8")


def check_output_folder(out: Path, source: Path) -> None:
    """Refuse a folder in which commissioning would change or replace something of the user's."""
    if out.resolve().is_relative_to(source.resolve()):
        raise InputError(f"{out}: lies in {source}, which is never changed; name a folder outside it")
    if out.exists() and not (out / RECORD_FILE).is_file() and (not out.is_dir() or any(out.iterdir())):
        raise InputError(f"{out}: exists and was not made by `smr commission`; name a new or empty folder")


@contextmanager
def opened_record(out: Path, inputs: dict[str, str]) -> Iterator[Record]:
    """The record in `out`, or a new one. No other process can open it meanwhile."""
    if not (out / RECORD_FILE).exists():
        Record(inputs=inputs).save(out)
    with (out / ".lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(f"{out}: another `smr commission` is working there") from None
        try:
            record = Record.model_validate_json((out / RECORD_FILE).read_bytes())
        except ValidationError:
            raise InputError(
                f"{out / RECORD_FILE}: is damaged, or from another release; name another --out"
            ) from None
        if changed := [name for name in inputs if record.inputs.get(name) != inputs[name]]:
            raise InputError(
                f"{out}: was begun with a different {' and '.join(changed)}; "
                "name another --out, or delete that folder"
            )
        yield record
