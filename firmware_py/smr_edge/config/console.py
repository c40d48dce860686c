"""The console file: a plant's mimic, and the trends to show first. Places are in the mimic's own units."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, PositiveFloat

from smr_edge.config.loading import load_yaml
from smr_edge.config.plant import PlantConfig
from smr_edge.config.schema import Band, Name, Schema
from smr_edge.core.errors import InputError

MOST_TRENDS = 6

Place = tuple[float, float]


class Shape(Schema):
    """A fixed line or outline of the mimic, such as a pipe or a vessel."""

    path: Annotated[str, Field(pattern=r"^[Mm][MmLlHhVvCcSsQqTtAaZz0-9eE\s,.+-]*$")]  # as in SVG
    style: Literal["vessel", "part", "pipe", "line", "boundary"] = "pipe"
    arrow: bool = False  # at its end


class Label(Schema):
    """A fixed text on the mimic."""

    text: str
    at: Place  # its middle


class Value(Schema):
    """A channel's live reading, shown on the mimic."""

    channel: Name
    at: Place  # its top left corner
    label: str = ""  # the channel's name when not given
    unit: str | None = None  # a shorter spelling of the channel's
    states: dict[int, str] = {}  # words for a discrete channel's values


class Symbol(Schema):
    """A valve, pump or breaker. It is drawn filled while its channel is above `on_above`."""

    kind: Literal["valve", "pump", "breaker"]
    channel: Name
    at: Place
    on_above: float = 0.5
    upright: bool = False


class MimicLevel(Schema):
    """A rectangle that is filled in proportion to a channel's reading, as for a water level."""

    channel: Name
    at: Place
    size: tuple[PositiveFloat, PositiveFloat]


class Mimic(Schema):
    """A schematic drawing of the plant, with live readings on it."""

    size: tuple[PositiveFloat, PositiveFloat]
    shapes: tuple[Shape, ...] = ()
    labels: tuple[Label, ...] = ()
    levels: tuple[MimicLevel, ...] = ()
    symbols: tuple[Symbol, ...] = ()
    values: tuple[Value, ...] = ()


class NormalBand(Band):
    """A reading outside this band is marked on the page. It raises no alarm."""

    channel: Name
    when: dict[Name, Band] = {}  # the band applies only while these channels are in theirs


class ConsoleConfig(Schema):
    """The whole console file. Without one, the page has a tile for each channel."""

    version: Literal[1] = 1
    trends: tuple[Name, ...] = Field((), max_length=MOST_TRENDS)
    mimic: Mimic | None = None
    normal: tuple[NormalBand, ...] = ()
    energy_unit: str | None = None  # of the graph's energy weights


def load_console(path: Path | None, plant: PlantConfig) -> ConsoleConfig:
    """Read the file, and refuse one that names a point which the plant lacks."""
    if path is None:
        return ConsoleConfig()
    console = load_yaml(path, ConsoleConfig)
    trended = {f"trends.{index}": name for index, name in enumerate(console.trends)}
    named = {place: name for place, name in trended.items() if name not in plant.setpoint_index}
    for index, band in enumerate(console.normal):
        named[f"normal.{index}"] = band.channel
        named |= {f"normal.{index}.when.{name}": name for name in band.when}
    for section in ("levels", "symbols", "values") if console.mimic else ():
        items = getattr(console.mimic, section)
        named |= {f"mimic.{section}.{index}": item.channel for index, item in enumerate(items)}
    for place, name in named.items():
        if name not in plant.channel_index:
            raise InputError(
                f"{path}, {place}: the plant has no channel named {name!r}; "
                "correct it, or remove `api.console` for a generic layout"
            )
    return console
