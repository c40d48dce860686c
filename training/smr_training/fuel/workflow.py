"""From tables of measurements to a fuel's conductivity model."""

from collections.abc import Sequence
from typing import Any, Literal

from pydantic import Field

from smr_edge.bundles.bundle import Bundle
from smr_edge.config.schema import Schema
from smr_edge.margins.fuel import CONDUCTIVITY
from smr_edge.margins.gaussian import Shape
from smr_edge.tables.table import Table
from smr_training.fuel.fusion import fuse
from smr_training.fuel.sources import (
    CORRELATIONS,
    NOISE_COLUMN,
    SOURCE_COLUMN,
    UNCERTAINTY_COLUMN,
    sources_of,
)

OWN_COLUMNS = (CONDUCTIVITY, NOISE_COLUMN, UNCERTAINTY_COLUMN, SOURCE_COLUMN)  # those that are not inputs


class FuelOptions(Schema):
    """Each field is an option of `smr train fuel`. Percentages are halves of 95 % intervals."""

    inputs: tuple[str, ...] | None = None  # besides the temperature; every other numeric column if None
    uncertainty_percent: float = Field(10.0, ge=0, le=100)
    noise_percent: float = Field(0.0, ge=0, le=100)
    correlation: Literal["uo2", "u3si2", "un"] | None = None
    low_fidelity_percent: float = Field(30.0, ge=0, le=100)
    assume: dict[str, float] = {}  # the value of an input that one of the sources lacks
    kernel: Shape = "matern"


def train(measured: Table, low_fidelity: Table | None, options: FuelOptions) -> Bundle:
    """Fuse the measurements with any table of rougher values and any published correlation."""
    inputs = None if options.inputs is None else measured.require(*options.inputs)
    sources = sources_of(measured, inputs, options.uncertainty_percent, options.noise_percent)
    if low_fidelity is not None:
        sources += sources_of(low_fidelity, inputs, options.low_fidelity_percent, 0.0)
    if options.correlation is not None:
        sources.append(CORRELATIONS[options.correlation])
    return fuse(sources, options.assume, options.kernel)


def summary_lines(bundle: Bundle) -> Sequence[str]:
    """How far each source lies from the model, and what the interval rests on."""
    scores: dict[str, Any] = bundle.manifest.scores
    lines = [f"Conductivity from {', '.join(bundle.input_names)}"]
    lines += [
        f"  {source['name']}: {source['points']} points, {source['offset_percent']:+.1f} % from the model"
        for source in scores["sources"]
    ]
    lines.append(f"Scatter beyond the stated noise: ±{scores['unstated_noise_percent']:.1f} %.")
    if len(scores["sources"]) == 1:
        lines.append("One source cannot show its own bias: the interval rests on its stated uncertainty.")
    elif scores["inflation"] > 1:
        factor = scores["inflation"]
        lines.append(f"The sources disagree, so their uncertainties were multiplied by {factor:.1f}.")
    return lines
