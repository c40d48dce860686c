"""What an FMU's file says about it. None of the FMU's own code runs here."""

import math
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from pathlib import Path, PurePosixPath
from typing import Any

import fmpy
from lxml import etree

from smr_edge.core.errors import InputError

MOST_UNPACKED_BYTES = 4 * 2**30
MOST_DESCRIPTION_BYTES = 128 * 2**20
MOST_VARIABLES = 1_000_000  # counting each element of an array
REAL_TYPES = ("Real", "Float32", "Float64")
_OTHER_TYPES = ("Binary", "Clock")  # these hold neither a number nor a word


@dataclass(frozen=True)
class Variable:
    """One value of an FMU. An element of an array is named like `y[2]` or `A[1,3]`, counted from 1."""

    name: str
    type: str  # as the FMU's version of the standard names it
    reference: int
    causality: str
    variability: str
    can_start: bool  # whether it takes a value before the first step
    description: str
    unit: str | None
    is_difference: bool  # such as a temperature rise, whose conversion has no offset
    min: float | None
    max: float | None
    element: int = 0  # its place in its array, and that array's size
    elements: int = 1

    @property
    def is_number(self) -> bool:
        return self.type != "String"

    @property
    def can_drive(self) -> bool:
        """Whether it takes a new value at every step."""
        return self.causality == "input" or (self.causality, self.variability) == ("parameter", "tunable")


@dataclass(frozen=True)
class FmuDescription:
    """A co-simulation FMU that has a binary for this machine."""

    path: Path
    name: str
    fmi_version: int
    identifier: str  # the name of its binary
    token: str  # ties the binary to this description
    takes_any_step: bool  # if not, all its steps must have one length
    step_s: float | None  # the step that its maker suggests
    tolerance: float | None
    variables: dict[str, Variable]


def read_fmu(path: Path) -> FmuDescription:
    """Read an FMU's description, or raise an InputError that says why the lab cannot run it."""
    members = _members(path)
    try:
        # Many tools export FMUs that run well but break a detail of the schema.
        model = fmpy.read_model_description(path, validate=False)
        variables = _variables(model.modelVariables, _differences(path))
        experiment = model.defaultExperiment
        step_s, tolerance = (_number(getattr(experiment, key, None)) for key in ("stepSize", "tolerance"))
    except Exception as error:  # FMPy raises many kinds, among them the plain one
        raise InputError(f"{path}: its modelDescription.xml cannot be read: {error}") from None
    if model.fmiVersion == "1.0":
        raise InputError(f"{path}: is of FMI 1; export it for FMI 2 or 3")
    if model.coSimulation is None:
        raise InputError(f"{path}: has no solver of its own; export it for co-simulation")
    description = FmuDescription(
        path=path,
        name=model.modelName or path.stem,
        fmi_version=int(model.fmiVersion[0]),
        identifier=model.coSimulation.modelIdentifier,
        token=model.guid or "",
        takes_any_step=bool(model.coSimulation.canHandleVariableCommunicationStepSize),
        step_s=step_s,
        tolerance=tolerance,
        variables=variables,
    )
    _check_platform(description, members)
    return description


def _members(path: Path) -> list[str]:
    """The names in the archive, once its sizes are checked."""
    try:
        with zipfile.ZipFile(path) as archive:
            sizes = {member.filename: member.file_size for member in archive.infolist()}
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except zipfile.BadZipFile:
        raise InputError(f"{path}: is not an FMU, which is a zip archive") from None
    if "modelDescription.xml" not in sizes:
        raise InputError(f"{path}: is not an FMU, as it has no modelDescription.xml at its top")
    if sum(sizes.values()) > MOST_UNPACKED_BYTES or sizes["modelDescription.xml"] > MOST_DESCRIPTION_BYTES:
        raise InputError(
            f"{path}: is too large; unpacked it may have {MOST_UNPACKED_BYTES // 2**30} GiB, "
            f"and its description {MOST_DESCRIPTION_BYTES // 2**20} MiB"
        )
    return list(sizes)


def _check_platform(fmu: FmuDescription, members: list[str]) -> None:
    here = fmpy.platform if fmu.fmi_version == 2 else fmpy.platform_tuple
    binary = f"binaries/{here}/{fmu.identifier}{fmpy.sharedLibraryExtension}"
    if binary in members:
        return
    paths = [PurePosixPath(name).parts for name in members]
    platforms = sorted({parts[1] for parts in paths if len(parts) > 2 and parts[0] == "binaries"})
    if here in platforms:
        raise InputError(f"{fmu.path}: lacks its binary, {binary}")
    has_sources = any(parts[:1] == ("sources",) for parts in paths)
    raise InputError(
        f"{fmu.path}: is built for {', '.join(platforms) or 'no platform'}, but this machine is {here}; "
        f"export it for that{', or build its sources with `fmpy compile`' if has_sources else ''}"
    )


def _differences(path: Path) -> set[str]:
    """The variables that are marked as relative quantities. FMPy reads that mark only on a declared type."""
    with zipfile.ZipFile(path) as archive, archive.open("modelDescription.xml") as file:
        marked = "descendant-or-self::*[@relativeQuantity='true' or @relativeQuantity='1']"
        return set(etree.parse(file).xpath(f"ModelVariables/*[{marked}]/@name"))


def _variables(declared: list[Any], differences: set[str]) -> dict[str, Variable]:
    usable = [each for each in declared if each.type not in _OTHER_TYPES]
    if sum(math.prod(each.shape or ()) for each in usable) > MOST_VARIABLES:
        raise ValueError(f"it has over {MOST_VARIABLES:,} values")
    return {variable.name: variable for each in usable for variable in _elements(each, differences)}


def _elements(declared: Any, differences: set[str]) -> Iterator[Variable]:
    def attribute(key: str) -> Any:
        """The variable's own, or else that of its declared type."""
        return getattr(declared, key) or getattr(declared.declaredType, key, None)

    can_start = declared.variability != "constant" and declared.causality != "structuralParameter"
    shape = declared.shape or ()
    for element, place in enumerate(product(*(range(1, size + 1) for size in shape))):
        yield Variable(
            name=declared.name + (f"[{','.join(map(str, place))}]" if place else ""),
            type=declared.type,
            reference=int(declared.valueReference),
            causality=declared.causality,
            variability=declared.variability,
            can_start=can_start and declared.start is not None,
            description=declared.description or "",
            unit=attribute("unit"),
            is_difference=declared.name in differences
            or attribute("relativeQuantity") in (True, "true", "1"),
            min=_number(attribute("min")),
            max=_number(attribute("max")),
            element=element,
            elements=math.prod(shape),
        )


def _number(text: str | float | None) -> float | None:
    return float(text) if text is not None and math.isfinite(float(text)) else None
