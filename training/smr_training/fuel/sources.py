"""The sources of conductivity data: published correlations, and tables of measurements."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from smr_edge.core.errors import InputError
from smr_edge.core.frame import Floats
from smr_edge.margins.fuel import CONDUCTIVITY, TEMPERATURE
from smr_edge.margins.surrogate import Flags
from smr_edge.tables.table import Table

NOISE_COLUMN, UNCERTAINTY_COLUMN, SOURCE_COLUMN = "noise_percent", "uncertainty_percent", "source"
_LOWEST_K = 250.0  # below it the column is more likely to be in °C


@dataclass(frozen=True)
class Source:
    """Points that share one systematic error. Percentages are halves of 95 % intervals."""

    name: str
    inputs: Mapping[str, Floats]
    conductivity_w_mk: Floats
    uncertainty_percent: Floats  # systematic: more points do not average it away
    noise_percent: Floats  # the stated scatter of each point
    measured: bool = True  # it may scatter by more than is stated


def uo2_w_mk(temperature_k: Floats) -> Floats:
    """Fink (2000): fresh UO2 of 95 % density."""
    t = temperature_k / 1000
    return 100 / (7.5408 + 17.692 * t + 3.6142 * t**2) + 6400 * t**-2.5 * np.exp(-16.35 / t)


def u3si2_w_mk(temperature_k: Floats) -> Floats:
    """White (2017 corrigendum): fresh U3Si2."""
    return 4.996 + 0.0118 * temperature_k


def un_w_mk(temperature_k: Floats, porosity: Floats) -> Floats:
    """Hayes (1990): fresh UN."""
    return 1.864 * np.exp(-2.14 * porosity) * temperature_k**0.361


def _correlation(
    name: str, formula: Callable[..., Floats], uncertainty: Floats | float, **grid: Floats
) -> Source:
    """A source made of a formula's values on a grid of its inputs."""
    inputs = dict(zip(grid, (axis.ravel() for axis in np.meshgrid(*grid.values())), strict=True))
    values = formula(**inputs)
    return Source(
        name, inputs, values, np.broadcast_to(uncertainty, values.shape), 0 * values, measured=False
    )


_UO2_K = np.linspace(298, 3120, 64)
CORRELATIONS = {
    "uo2": _correlation(
        "the correlation of Fink (2000) for fresh UO2 of 95 % density",
        uo2_w_mk,
        # Fink states 10 %, and 20 % above 2000 K. A smooth error cannot jump, so it rises beforehand.
        10 + 5 * (1 - np.cos(np.pi * np.clip((_UO2_K - 1400) / 600, 0, 1))),
        temperature_k=_UO2_K,
    ),
    "u3si2": _correlation(
        "the correlation of White (2017 corrigendum) for fresh U3Si2",
        u3si2_w_mk,
        5.0,
        temperature_k=np.linspace(300, 1773, 20),
    ),
    "un": _correlation(
        "the correlation of Hayes (1990) for fresh UN",
        un_w_mk,
        10.0,
        temperature_k=np.geomspace(298, 1923, 14),
        porosity=np.linspace(0, 0.2, 4),
    ),
}


def sources_of(
    table: Table, inputs: Sequence[str] | None, uncertainty_percent: float, noise_percent: float
) -> list[Source]:
    """Read a source for each value of the `source` column.

    The two percentages are used for rows that state none.
    """
    known = (TEMPERATURE, CONDUCTIVITY, NOISE_COLUMN, UNCERTAINTY_COLUMN, SOURCE_COLUMN)
    table.require(TEMPERATURE, CONDUCTIVITY)
    taken = [table.find(name) for name in known]
    if inputs is None:
        inputs = table.numeric_names()
    others = [name for name in inputs if table.find(name) and table.find(name) not in taken]
    columns = {name: _numbers(table, name) for name in (TEMPERATURE, *others)}
    _refuse(
        table, columns[TEMPERATURE] < _LOWEST_K, f"{TEMPERATURE} is below {_LOWEST_K:g}; it must be in kelvin"
    )
    values = _numbers(table, CONDUCTIVITY)
    _refuse(table, values <= 0, f"{CONDUCTIVITY} must be above zero")
    uncertainty = _percent(table, UNCERTAINTY_COLUMN, uncertainty_percent)
    noise = _percent(table, NOISE_COLUMN, noise_percent)
    groups = table.runs(SOURCE_COLUMN) if table.find(SOURCE_COLUMN) else {table.source: np.arange(table.rows)}
    return [
        Source(
            name, {key: at[rows] for key, at in columns.items()}, values[rows], uncertainty[rows], noise[rows]
        )
        for name, rows in groups.items()
    ]


def _numbers(table: Table, name: str) -> Floats:
    numbers = table.numbers(name)
    _refuse(table, np.isnan(numbers), f"{name} is missing")
    _refuse(table, np.abs(numbers) > 1e100, f"{name} is beyond 1e100")
    return numbers


def _percent(table: Table, name: str, default: float) -> Floats:
    stated = table.numbers(name) if table.find(name) else np.full(table.rows, np.nan)
    _refuse(table, (stated < 0) | (stated > 100), f"{name} must be from 0 to 100")
    return np.where(np.isnan(stated), default, stated)


def _refuse(table: Table, wrong: Flags, cause: str) -> None:
    if wrong.any():
        raise InputError(f"{table.place(int(wrong.argmax()))}: {cause}")
