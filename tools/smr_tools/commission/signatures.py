"""What each of the model's faults does to the instruments, and which faults look alike.

Each fault is run on the nominal plant beside the same run without it. Their difference is its signature.
"""

from collections.abc import Sequence
from contextlib import closing
from functools import partial
from itertools import combinations
from typing import NamedTuple

import numpy as np
from pydantic import BaseModel

from smr_edge.config.plant import Channel
from smr_edge.core.frame import Floats
from smr_sim.building import build_plant
from smr_sim.definition import PlantDefinition
from smr_sim.faults import Fault
from smr_sim.isolation import run_isolated
from smr_sim.missions import RampPlan
from smr_sim.model import ModelFailure
from smr_training.parallel import parallel_map

SEVERITY = 0.5
WATCHED_S = 600.0  # the model's `time_scale` stretches it
VISIBLE_ERRORS = 3.0  # a change shows once it is this many times the instrument's error
_SAMPLED_S = np.geomspace(0.2, WATCHED_S, 60).round(2)  # closely at first, as a trip may come in seconds
_LEAST_ERROR_SHARE = 1e-3  # of a channel's range, for an instrument of which the plant file gives no error
_NEW_INSTRUMENT_ERROR_SHARE = 0.005  # of the largest size that a hidden value reaches
_ALIKE_SHARE = 0.15  # of the smaller fault's largest change, which differences between plants would hide
_ALIKE_COSINE = 0.9
_LAB_VALUES = ("tripped", "watchdog")
_ROUNDING = 1e-3  # a hidden value that never passes this is taken for a numerical error


class Change(BaseModel):
    """The largest difference that a fault made to one channel."""

    channel: str
    amount: float  # in the channel's unit
    errors: float  # the same, in errors of the instrument
    after_s: float  # when it first showed


class Signature(BaseModel):
    """One fault, as the instruments see it."""

    fault: str
    accident: bool
    changes: list[Change]  # those that show, the largest first
    trips_after_s: float | None
    hidden: list[str]  # the model's values that have no instrument and do change, the clearest first


class LookAlikes(BaseModel):
    """Two faults of which one, at some severity, shows as the other does."""

    faults: tuple[str, str]
    hidden: list[str]  # the model's values that have no instrument and would tell them apart


class FaultAnalysis(BaseModel):
    """What the instruments show of all the model's faults."""

    signatures: list[Signature]
    look_alikes: list[LookAlikes]
    failures: list[str]  # a message for each fault with which the model failed


class _Trace(NamedTuple):
    """True values at the sampled times, up to the first sample after a trip."""

    values: dict[str, Floats]
    trips_after_s: float | None


def _trace(case: tuple[Fault | None, bool], definition: PlantDefinition) -> _Trace | str:
    try:
        return run_isolated(definition, _record_trace, *case, definition)
    except ModelFailure as failure:
        return str(failure)


def _record_trace(fault: Fault | None, in_move: bool, definition: PlantDefinition) -> _Trace:
    plan = RampPlan(definition)
    edges = [edge for edge in plan.running_edges if edge.source == definition.model.starts_at]
    if in_move and edges:
        edge = min(edges, key=lambda each: each.time)
        plan.add(definition.setpoints_at(edge.target), definition.rates_per_s(edge.ramps), 0)
    samples: list[dict[str, float]] = []
    with closing(build_plant(definition, faults=[fault] if fault else [])) as plant:
        for step_s in np.diff(_SAMPLED_S, prepend=0).tolist():
            plant.record(1, step_s * definition.model.time_scale, plan.as_array())
            samples.append(plant.truth())
            if plant.trip_cause:
                break
        values = {name: np.array([sample[name] for sample in samples], float) for name in samples[0]}
        return _Trace(values, plant.time_s if plant.trip_cause else None)


def instrument_error(channel: Channel) -> float:
    """One standard deviation of a reading, from its noise and its calibration."""
    return max(
        float(np.hypot(channel.noise, channel.uncertainty)), _LEAST_ERROR_SHARE * (channel.high - channel.low)
    )


def _differences(faulty: _Trace, healthy: _Trace, errors: dict[str, float]) -> Floats:
    """(samples, names), in instrument errors. A trip changes everything, so its sample is left out."""
    count = min(len(next(iter(trace.values.values()))) for trace in (faulty, healthy))
    count -= faulty.trips_after_s is not None and count > 1
    columns = [(faulty.values[name][:count] - healthy.values[name][:count]) / errors[name] for name in errors]
    return np.nan_to_num(np.array(columns).reshape(len(errors), count).T)


def mismatch(first: Floats, second: Floats, channels: int) -> Floats:
    """For each column, what is left of the smaller signature once the larger is scaled down to fit it.

    Only the first `channels` columns are fitted. The answer is in shares of what can be told from nothing.
    """
    count = min(len(first), len(second))
    small, large = sorted(
        (first[:count], second[:count]), key=lambda each: float(np.linalg.norm(each[:, :channels]))
    )
    seen_small, seen_large = small[:, :channels].ravel(), large[:, :channels].ravel()
    factor = max(float(seen_small @ seen_large) / (float(seen_large @ seen_large) or 1.0), 0.0)
    largest = np.abs(seen_small).max()
    # A signature that does not show yet can only be said to fit if the other does not show either.
    left = small - factor * large if largest > VISIBLE_ERRORS else small - large
    return np.asarray(
        np.abs(left).max(axis=0) / np.maximum(VISIBLE_ERRORS, _ALIKE_SHARE * np.abs(small).max(axis=0))
    )


def _cosine(first: Floats, second: Floats, channels: int) -> float:
    """How alike two signatures are in shape. One that barely shows would fit any other scaled to nothing."""
    count = min(len(first), len(second))
    one, other = first[:count, :channels].ravel(), second[:count, :channels].ravel()
    return float(one @ other) / (float(np.linalg.norm(one) * np.linalg.norm(other)) or 1.0)


def _clearest(names: Sequence[str], sizes: Floats, least: float) -> list[str]:
    return [names[index] for index in np.argsort(-sizes, kind="stable") if sizes[index] > least]


def analyse_faults(definition: PlantDefinition, faults: Sequence[Fault], jobs: int | None) -> FaultAnalysis:
    """Run each fault at `starts_at`: at rest, or in a move if it strikes a piece of equipment."""
    model = definition.model
    sized = [
        fault.model_copy(update={"severity": max(SEVERITY, model.faults[fault.kind].least_severity)})
        for fault in faults
    ]
    cases = [(None, False), (None, True), *((fault, fault.target is not None) for fault in sized)]
    at_rest, in_move, *found = parallel_map(partial(_trace, definition=definition), cases, "Faults", jobs)
    if isinstance(at_rest, str) or isinstance(in_move, str):
        raise ModelFailure(at_rest if isinstance(at_rest, str) else str(in_move))
    traces = {fault: trace for fault, trace in zip(sized, found, strict=True) if not isinstance(trace, str)}

    errors = {channel.name: instrument_error(channel) for channel in definition.plant.channels}
    channels = len(errors)
    for name in at_rest.values:
        largest = max(np.abs(trace.values[name]).max() for trace in (at_rest, *traces.values()))
        is_known = name in (*errors, *definition.input_names, *_LAB_VALUES)
        if not is_known and _ROUNDING < largest < np.inf:
            errors[name] = _NEW_INSTRUMENT_ERROR_SHARE * largest
    differences = {
        fault: _differences(trace, in_move if fault.target else at_rest, errors)
        for fault, trace in traces.items()
    }
    signatures = [
        _signature(fault, differences[fault], trace.trips_after_s, errors, definition)
        for fault, trace in traces.items()
    ]
    shown = [fault for fault, signature in zip(traces, signatures, strict=True) if signature.changes]
    look_alikes = []
    for first, second in combinations(shown, 2):
        left = mismatch(differences[first], differences[second], channels)
        if (
            left[:channels].max() < 1
            and _cosine(differences[first], differences[second], channels) > _ALIKE_COSINE
        ):
            hidden = _clearest(list(errors)[channels:], left[channels:], 1)
            look_alikes.append(LookAlikes(faults=(first.in_words, second.in_words), hidden=hidden))
    failures = [
        f"{f.in_words}: {each}" for f, each in zip(sized, found, strict=True) if isinstance(each, str)
    ]
    return FaultAnalysis(signatures=signatures, look_alikes=look_alikes, failures=failures)


def _signature(
    fault: Fault,
    differences: Floats,
    trips_after_s: float | None,
    errors: dict[str, float],
    definition: PlantDefinition,
) -> Signature:
    names, channels = list(errors), len(definition.plant.channels)
    sizes = np.abs(differences)
    changes = []
    for name in _clearest(names[:channels], sizes.max(axis=0)[:channels], VISIBLE_ERRORS):
        column = names.index(name)
        largest = float(differences[sizes[:, column].argmax(), column])
        after_s = definition.model.time_scale * _SAMPLED_S[(sizes[:, column] > VISIBLE_ERRORS).argmax()]
        changes.append(Change(channel=name, amount=largest * errors[name], errors=largest, after_s=after_s))
    return Signature(
        fault=fault.in_words,
        accident=definition.model.faults[fault.kind].accident,
        changes=changes,
        trips_after_s=trips_after_s,
        hidden=_clearest(names[channels:], sizes.max(axis=0)[channels:], VISIBLE_ERRORS),
    )
