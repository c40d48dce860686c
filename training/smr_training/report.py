"""The one report renderer: a self-contained HTML page. All text is escaped."""

import base64
import io
import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import jinja2
import matplotlib
from matplotlib.figure import Figure

from smr_edge.core.files import replacing
from smr_edge.core.text import aligned

# Channel names are users' text: a dollar sign in one must not start a formula.
matplotlib.rcParams.update({"text.parse_math": False, "axes.grid": True, "grid.alpha": 0.3, "font.size": 9})


@dataclass(frozen=True)
class Grid:
    """A table in a report, which can also be printed."""

    header: Sequence[str]
    rows: Sequence[Sequence[object]]

    def as_text(self) -> str:
        return aligned([self.header, *self.rows])


@dataclass(frozen=True)
class Plot:
    """A picture in a report, with its caption."""

    png_base64: str
    caption: str

    @classmethod
    def of(cls, figure: Figure, caption: str) -> "Plot":
        buffer = io.BytesIO()
        figure.savefig(buffer, format="png", dpi=100)
        return cls(base64.b64encode(buffer.getvalue()).decode(), caption)


@dataclass(frozen=True)
class Section:
    """A titled part of a report. One that `failed` is marked so."""

    title: str
    blocks: Sequence[str | Grid | Plot]  # a string is a paragraph
    failed: bool = False


def new_figure(width_in: float = 9.0, height_in: float = 3.5) -> Figure:
    return Figure(figsize=(width_in, height_in), layout="constrained")


def _cell(value: object) -> object:
    if not isinstance(value, float):
        return value
    if math.isnan(value):
        return ""
    return f"{value:,.0f}" if 1e4 <= abs(value) < 1e9 else f"{value:.4g}"


def write_report(path: Path, title: str, sections: Sequence[Section]) -> None:
    """Write the sections as one HTML file, whole or not at all."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("smr_training", "."), autoescape=True, undefined=jinja2.StrictUndefined
    )
    environment.filters["cell"] = _cell
    page = environment.get_template("report.html").render(title=title, sections=sections)
    with replacing(path) as scratch:
        scratch.write_text(page, encoding="utf-8")
