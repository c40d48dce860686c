"""What a user can tell the table reader. Every command and the Python API take these same options."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, get_args
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from smr_edge.core.errors import InputError

TimeUnit = Literal["ns", "us", "ms", "s", "min", "h", "d"]
DateOrder = Literal["dmy", "mdy", "ymd"]
Decimal = Literal["point", "comma"]


@dataclass(frozen=True)
class ReadOptions:
    """How to read a table. What is not given is taken from the file, or asked for if the file is unclear."""

    time: str | None = None  # the time column
    group: str | None = None  # the column that names runs
    zone: str | None = None  # of timestamps that name none, such as Europe/Berlin; UTC if None
    time_unit: TimeUnit | None = None  # of a time column of numbers
    date_order: DateOrder | None = None  # of dates such as 01/02/2024
    decimal: Decimal | None = None
    bad_values: Sequence[float] = ()  # numbers that stand for a missing reading
    usual_bad_values: bool = True  # whether -9999 and the like do so too
    good_quality: Sequence[str] = ()  # the codes of a good reading in a quality column
    sheet: str | None = None  # of a workbook
    long: Sequence[str] = ()  # the tag, value and (optionally) quality columns of a long table
    data_columns: Sequence[str] = ()  # plain data, although named like a tag or a quality column

    def __post_init__(self) -> None:
        for name, allowed in (("time_unit", TimeUnit), ("date_order", DateOrder), ("decimal", Decimal)):
            if getattr(self, name) not in (None, *get_args(allowed)):
                raise InputError(f"{name}: {getattr(self, name)!r} is none of {', '.join(get_args(allowed))}")
        for name in ("bad_values", "good_quality", "long", "data_columns"):
            if isinstance(getattr(self, name), str | int | float):
                raise InputError(f"{name}: give a list, such as [{getattr(self, name)!r}]")
        if len(self.long) not in (0, 2, 3):
            raise InputError("--long: name the columns as TAG,VALUE or TAG,VALUE,QUALITY")
        if self.zone is not None:
            try:
                ZoneInfo(self.zone)
            except (ZoneInfoNotFoundError, ValueError, OSError):
                raise InputError(f"--zone: {self.zone!r} is not a zone such as Europe/Berlin") from None


DEFAULT_OPTIONS = ReadOptions()
