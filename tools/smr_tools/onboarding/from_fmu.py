"""Drafts a configuration from an FMU: its outputs become channels, and its inputs set points."""

import json
import math
from collections.abc import Iterable, Mapping
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, NamedTuple

from smr_edge.core.errors import InputError
from smr_edge.tag_import.spellings import unit_of
from smr_edge.tag_import.tag_list import usable_name
from smr_sim import watched
from smr_sim.fmu.cosimulation import Cosimulation
from smr_sim.fmu.description import REAL_TYPES, FmuDescription, Variable, read_fmu
from smr_sim.model import ModelFailure
from smr_tools.onboarding.starter import new_identity

GUESS_MARK = "  # guessed"
MOST_POINTS = 2000
MOST_PARAMETERS = 100  # that the model file lists; some tools export thousands
LONGEST_NAME = 70  # leaves room for a number that tells two apart
LONGEST_STEP_S = 1.0
START_TIMEOUT_S = 600.0
FULL_RANGE_S = 600.0  # the guessed rate takes a set point through its range in this time
ARRIVAL_SHARE = 0.05  # of the first output's range, on each side of its start value
_NO_BOUND = 1e9  # tools write the largest number of a type where there is no bound
_PLAIN_KEYS = {"name", "description", "unit", "low", "high", "discrete", "rate_per_s", "address"}
_PLAIN_KEYS |= {"node", "offset", "type", "min", "max"}
_HANDSHAKE = {"identity": "uint32", "clock": "uint32"} | dict.fromkeys(
    ("remote", "controller_id", "heartbeat"), "uint16"
)


class Draft(NamedTuple):
    """The files by name, and a line on what they hold."""

    files: dict[str, bytes]
    summary: str


def draft_from_fmu(path: Path) -> Draft:
    """Draft the files of a configuration folder. This starts the FMU, to read its initial values."""
    fmu = read_fmu(path)
    outputs, inputs, parameters = (_numbers(fmu, kind) for kind in ("output", "input", "parameter"))
    if not outputs or not inputs or len(outputs) + len(inputs) > MOST_POINTS:
        raise InputError(
            f"{path}: has {len(outputs):,} outputs and {len(inputs):,} inputs that are numbers; "
            f"a draft needs one of each, and takes up to {MOST_POINTS:,} in all"
        )
    points, listed = [*outputs, *inputs], parameters[:MOST_PARAMETERS]
    starts = _start_values(fmu, [variable.name for variable in (*points, *listed)])
    for variable in points:
        if not math.isfinite(starts[variable.name]):
            raise InputError(f"{path}: {variable.name} starts as {starts[variable.name]}, not as a number")
    names = _our_names(points)
    texts = {
        "controller.yaml": _CONTROLLER,
        "plant.yaml": _plant_file(fmu, outputs, inputs, names, starts),
        "graph.yaml": _graph_file(outputs[0], inputs, names, starts),
        "model.yaml": _model_file(fmu, names, listed, starts),
    }
    summary = f"Channels: {len(outputs)}. Set points: {len(inputs)}. Parameters: {len(parameters)}."
    return Draft(
        {name: text.encode() for name, text in texts.items()} | {_file_name(fmu): path.read_bytes()}, summary
    )


def _start_values(fmu: FmuDescription, names: list[str]) -> dict[str, float]:
    """The values of these variables once the FMU has initialised. It runs in a child, as it may crash."""
    with closing(watched.WatchedProcess()) as child:
        try:
            return child.call(START_TIMEOUT_S, _read_in_child, fmu, names)
        except watched.ChildLost as lost:
            raise ModelFailure(f"{fmu.path}: as it started, {lost}") from None


def _read_in_child(fmu: FmuDescription, names: list[str]) -> dict[str, float]:
    watched.activity[watched.STEP_AT_S] = 0.0  # from now on, no answer means that it hangs
    with closing(Cosimulation(fmu, {}, (), names)) as running:
        return running.read()


def _numbers(fmu: FmuDescription, causality: str) -> list[Variable]:
    return [each for each in fmu.variables.values() if each.causality == causality and each.is_number]


def _file_name(fmu: FmuDescription) -> str:
    return f"{fmu.path.stem}.fmu"


def _our_names(variables: Iterable[Variable]) -> dict[str, str]:
    """Map each of the FMU's variable names to a unique name that a plant file allows."""
    names: dict[str, str] = {}
    taken = {*_HANDSHAKE, "life_counter"}  # each name is also a node id
    for variable in variables:
        stem = "variable"
        with suppress(ValueError):  # a name without a Latin letter
            stem = usable_name(variable.name)[:LONGEST_NAME]
        name, number = stem, 1
        while name in taken:
            number += 1
            name = f"{stem}_{number}"
        taken.add(name)
        names[variable.name] = name
    return names


def _flow(value: Any) -> str:
    """A value as YAML on one line. Text is quoted, so that it stays text."""
    if isinstance(value, Mapping):
        keys = (key if key in _PLAIN_KEYS else _flow(key) for key in value)
        pairs = (f"{key}: {_flow(each)}" for key, each in zip(keys, value.values(), strict=True))
        return "{" + ", ".join(pairs) + "}"
    if isinstance(value, str):
        return json.dumps("".join(each if each.isprintable() else " " for each in value), ensure_ascii=False)
    return json.dumps(value)


def _range(variable: Variable, start: float) -> tuple[float, float, bool]:
    """A variable's low and high bound, and whether either is a guess.

    The FMU's own bounds are used where it has them. A guess is 0 or twice the start value.
    """
    if variable.type == "Boolean":
        return 0, 1, False
    reach = float(f"{2 * abs(start) or 1:.2g}")
    low = variable.min if variable.min is not None and variable.min > -_NO_BOUND else None
    high = variable.max if variable.max is not None and variable.max < _NO_BOUND else None
    guessed = low is None or high is None or low >= high
    low = (-reach if start < 0 else 0.0) if low is None else low
    high = reach if high is None else high
    return low, high if high > low else low + reach, guessed


def _point(variable: Variable, name: str, start: float, offset: int) -> str:
    """The line of the plant file for one channel or set point."""
    low, high, guessed = _range(variable, start)
    point: dict[str, Any] = {"name": name}
    if variable.description:
        point["description"] = variable.description
    point |= {"unit": unit_of(variable.unit or "1"), "low": low, "high": high}
    if variable.type not in REAL_TYPES:
        point["discrete"] = True
    elif variable.causality == "input":
        point["rate_per_s"], guessed = float(f"{(high - low) / FULL_RANGE_S:.2g}"), True
    point["address"] = {"node": f"s={name}", "offset": offset}
    return f"  - {_flow(point)}{GUESS_MARK if guessed else ''}"


def _plant_file(
    fmu: FmuDescription,
    outputs: list[Variable],
    inputs: list[Variable],
    names: Mapping[str, str],
    starts: Mapping[str, float],
) -> str:
    """The text of plant.yaml. Each point gets two Modbus registers, and an OPC UA node of its name."""
    kinds = {"life_counter": "uint16", **_HANDSHAKE}
    addresses = {
        name: _flow({"node": f"s={name}", "offset": 2 * place, "type": kind})
        for place, (name, kind) in enumerate(kinds.items())
    }
    points = [
        _point(variable, names[variable.name], starts[variable.name], 2 * place)
        for place, variable in enumerate((*outputs, *inputs), len(kinds))
    ]
    return _PLANT.format(
        name=_flow(fmu.name),
        identity=new_identity(),
        life_counter=addresses["life_counter"],
        handshake="\n".join(f"  {name}: {addresses[name]}" for name in _HANDSHAKE),
        channels="\n".join(points[: len(outputs)]),
        setpoints="\n".join(points[len(outputs) :]),
    )


def _graph_file(
    output: Variable, inputs: list[Variable], names: Mapping[str, str], starts: Mapping[str, float]
) -> str:
    """The text of graph.yaml, with one operating point: that at which the FMU starts."""
    start = starts[output.name]
    low, high, _ = _range(output, start)
    width = ARRIVAL_SHARE * (high - low)
    band = {"min": float(f"{start - width:.6g}"), "max": float(f"{start + width:.6g}")}
    return _GRAPH.format(
        setpoints=_flow({names[each.name]: starts[each.name] for each in inputs}),
        arrive=_flow({names[output.name]: band}),
    )


def _model_file(
    fmu: FmuDescription, names: Mapping[str, str], parameters: list[Variable], starts: Mapping[str, float]
) -> str:
    """The text of model.yaml, which tells the simulator how to run the FMU."""
    # A step that cannot be divided is kept as its maker gave it.
    step_s = fmu.step_s or LONGEST_STEP_S
    step_s = min(max(step_s, 0.001), LONGEST_STEP_S if fmu.takes_any_step else 3600.0)
    lines = ["version: 1", f"fmu: {_flow(_file_name(fmu))}", f"step_s: {step_s}", "starts_at: start"]
    if renamed := [f"  {_flow(ours)}: {_flow(theirs)}" for theirs, ours in names.items() if ours != theirs]:
        lines += ["variables:", *renamed]
    if parameters:
        lines.append(
            "parameters:  # {} keeps the FMU's own value; with {min: 1, max: 2}, each seed draws one"
        )
        lines += [f"  {_flow(each.name)}: {{}}  # {starts[each.name]:g}" for each in parameters]
    return "\n".join([*lines, _MODEL_ADVICE])


_PLANT = """\
# Drafted from an FMU. Check each range and rate marked as guessed, and give each channel its `noise`.
# The addresses are made up, for `smr sim`. docs/configuration.md lists every key.
version: 2
name: {name}
identity: {identity}

devices:
  plc:
    url: modbus://127.0.0.1:5020
    namespace: urn:smr-edge:fmu
    life_counter: {life_counter}

handshake:
  clock_tick_s: 0.1
{handshake}

channels:
{channels}

setpoints:
{setpoints}
"""

_GRAPH = """\
# The point at which the FMU starts. Add the others, and the edges between them: see docs/configuration.md.
nodes:
  start:
    setpoints: {setpoints}
    arrive: {arrive}  # guessed
"""

_CONTROLLER = """\
# The controller watches and advises. To let it act, add the guard's `fresh`, `run_back` and `shutdown`,
# which no model can tell: see docs/deploy.md.
version: 1
plant: plant.yaml
graph: graph.yaml
period_s: 1
"""

_MODEL_ADVICE = """\
# Every input is a set point so far. If one starts a fault, move it here from plant.yaml and graph.yaml:
# faults:
#   loss_of_flow: {accident: true}
# tripped: tripped  # the output that is 1 once the plant's protection has acted
"""
