"""Holds the lab's co-simulation to the expected results that the Modelica Association's FMUs carry."""

import csv
import io
import zipfile
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import numpy as np

from smr_edge.core.errors import InputError
from smr_sim.fmu.cosimulation import Cosimulation
from smr_sim.fmu.description import FmuDescription, read_fmu

TOLERANCE = 1e-9  # of an output's largest size, or of 1 if that is less


class FmuComparison(NamedTuple):
    """One FMU beside its expected result."""

    rows: int
    outputs: int
    worst_error: float  # as `TOLERANCE` is measured


def compare(path: Path) -> FmuComparison:
    """Step the FMU to each time of its expected result, with its own start values."""
    fmu = read_fmu(path)
    expected = _expected(fmu)
    times_s = expected.pop("time")
    with closing(Cosimulation(fmu, {}, (), list(expected))) as running:
        rows = [running.read()]
        for seconds in np.diff(times_s).tolist():
            running.advance(seconds)
            rows.append(running.read())
    errors = [
        abs(np.subtract([row[name] for row in rows], values)).max() / max(1.0, *map(abs, values))
        for name, values in expected.items()
    ]
    return FmuComparison(len(rows), len(expected), float(np.max(errors)))


def fed_through(path: Path) -> dict[str, bool]:
    """Whether each `X_output` repeats a new value of `X_input`. The expected results leave inputs at 0."""
    fmu = read_fmu(path)
    inputs = {
        name: 1.0 if variable.type == "Boolean" else 2.0 if variable.type == "Enumeration" else 3.0 + place
        for place, (name, variable) in enumerate(fmu.variables.items())
        if name.endswith("_input") and variable.is_number
    }
    expected = {name.replace("_input", "_output"): value for name, value in inputs.items()}
    with closing(Cosimulation(fmu, {}, list(inputs), list(expected))) as running:
        running.write(inputs)
        running.advance(0.1)
        return {name: value == expected[name] for name, value in running.read().items()}


def _expected(fmu: FmuDescription) -> dict[str, list[float]]:
    """The columns of numbers, with one for each element of an array."""
    with zipfile.ZipFile(fmu.path) as archive:
        names = [
            name for name in archive.namelist() if name.startswith("extra/") and name.endswith("_out.csv")
        ]
        if not names:
            raise InputError(f"{fmu.path}: has no expected result under extra/")
        rows = list(csv.DictReader(io.StringIO(archive.read(names[0]).decode())))
    columns: dict[str, list[float]] = {}
    for row in rows:
        for heading, cell in row.items():
            elements = {f"{heading}[{place}]": part for place, part in enumerate(cell.split(), 1)}
            for name, text in {heading: cell, **elements}.items():
                if name in fmu.variables and fmu.variables[name].is_number:
                    columns.setdefault(name, []).append(float({"false": "0", "true": "1"}.get(text, text)))
    return columns
