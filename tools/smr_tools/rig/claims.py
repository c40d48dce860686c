"""The parts of an expectation: each can be put in words, tested on a sample, and show what it saw."""

import math
from collections.abc import Callable, Collection, Iterator, Mapping
from fnmatch import fnmatchcase
from typing import NamedTuple

from smr_edge.config.alarm_subjects import alarm_subjects
from smr_edge.config.controller import Config
from smr_edge.config.schema import Band
from smr_edge.config.supervision import DEFAULT_RULES
from smr_edge.core.errors import InputError
from smr_edge.core.findings import Margin
from smr_edge.guard.setpoints import readback_tolerance
from smr_edge.stages.registry import stage_classes
from smr_edge.supervision.alarm_list import SEVERAL
from smr_edge.supervision.dispatch.targets import TargetReader
from smr_sim.scenario import Claim, Expectation, MarginClaim
from smr_tools.rig.sample import Sample, View


class ClaimTest(NamedTuple):
    """A claim in words, its test, and what a sample shows of its subject."""

    words: str
    test: Callable[[Sample], bool | None]  # None when the sample cannot tell
    seen: Callable[[Sample], str]


def require(name: str, known: Collection[str], what: str) -> None:
    """A misspelled name would let a `never` pass whatever happened."""
    if not any(fnmatchcase(candidate, name) for candidate in known):
        require_exactly(name, known, what)


def require_exactly(name: str, known: Collection[str], what: str) -> None:
    if name not in known:
        raise InputError(f"no {what} is named {name!r}; choose from {', '.join(known) or 'none'}")


def within(bands: Mapping[str, Band], words: str | None = None) -> ClaimTest:
    """Each of these true values lies in its band."""
    limits = [(name, band.min, band.max) for name, band in bands.items()]

    def test(sample: Sample) -> bool | None:
        outside = [sample.truth[name] for name, low, high in limits if not low <= sample.truth[name] <= high]
        return None if outside and all(map(math.isnan, outside)) else not outside

    def seen(sample: Sample) -> str:
        outside = [name for name, low, high in limits if not low <= sample.truth[name] <= high]
        return ", ".join(f"{name} is {sample.truth[name]:.5g}" for name in outside or list(bands)[:2])

    return ClaimTest(words or " and ".join(f"{name} is {band}" for name, band in bands.items()), test, seen)


def at_point(name: str, config: Config) -> ClaimTest:
    """The true values are in the point's arrival bands, and the plant follows its set points."""
    words, node, plant = f"the plant is at {name}", TargetReader(config).node_of(name), config.plant
    arrived = within(node.arrive, words)

    def astray(sample: Sample) -> list[str]:
        """The set points that differ from the point's by more than the plant's rounding."""
        names = []
        for key, wanted in node.setpoints.items():
            followed = sample.truth[key]
            if not abs(followed - wanted) <= readback_tolerance(plant, plant.setpoint_index[key], followed):
                names.append(key)
        return names

    def test(sample: Sample) -> bool | None:
        unread = [math.isnan(sample.truth[key]) for key in astray(sample)]
        in_bands = arrived.test(sample)
        if in_bands is False or not all(unread):
            return False
        return None if unread else in_bands

    def seen(sample: Sample) -> str:
        setpoints = [f"{key} is {sample.truth[key]:.5g}" for key in astray(sample)]
        return ", ".join(filter(None, [arrived.seen(sample), *setpoints]))

    return ClaimTest(words, test, seen)


def _of_view(words: str, test: Callable[[View], bool | None], seen: Callable[[View], str]) -> ClaimTest:
    return ClaimTest(
        words,
        lambda sample: test(sample.view) if sample.view else None,
        lambda sample: seen(sample.view) if sample.view else "the controller is not running",
    )


def _one_of(what: str, allowed: Collection[object], read: Callable[[View], object]) -> ClaimTest:
    return _of_view(
        f"the {what} is {' or '.join(map(str, allowed))}",
        lambda view: read(view) in allowed,
        lambda view: f"the {what} is {read(view)}" + (f" ({view.reason})" if what == "state" else ""),
    )


def _alarm(patterns: tuple[str, ...], config: Config) -> ClaimTest:
    subjects = alarm_subjects(config)
    of_stages = [kind for stage in stage_classes() if stage.is_configured(config) for kind in stage.rules]
    for kind, _, subject in (pattern.partition(":") for pattern in patterns):
        require(kind, sorted({*DEFAULT_RULES, *subjects, *of_stages}), "kind of alarm")
        if subject and kind in subjects:
            require(subject, [*sorted(subjects[kind]), SEVERAL], f"{kind} alarm")
    whole = [pattern if ":" in pattern else f"{pattern}:*" for pattern in patterns]
    groups = [f"{pattern.partition(':')[0]}:{SEVERAL}" for pattern in patterns]

    def test(view: View) -> bool | None:
        if any(fnmatchcase(name, pattern) for name in view.alarms for pattern in whole):
            return True
        # A group may or may not hold the alarm that is asked for.
        return None if any(fnmatchcase(name, group) for name in view.alarms for group in groups) else False

    return _of_view(
        "an alarm is active" if patterns == ("*",) else f"alarm {' or '.join(patterns)} is active",
        test,
        lambda view: f"alarms: {', '.join(view.alarms) or 'none'}",
    )


def _margin(claim: MarginClaim) -> ClaimTest:
    def find(sample: Sample) -> Margin | None:
        return next((m for m in sample.view.margins if m.name == claim.name), None) if sample.view else None

    def test(sample: Sample) -> bool | None:
        if (margin := find(sample)) is None:
            return None
        return (
            claim.status in (None, margin.status)
            and (claim.bound is None or claim.bound.min <= margin.bound <= claim.bound.max)
            and (claim.above is None or margin.bound >= sample.truth[claim.above])
            and (claim.below is None or margin.bound <= sample.truth[claim.below])
        )

    def seen(sample: Sample) -> str:
        if (margin := find(sample)) is None:
            return f"the controller shows no margin {claim.name}"
        true = "".join(f", {key} is {sample.truth[key]:.5g}" for key in (claim.above, claim.below) if key)
        return f"{margin.status}, bound {margin.bound:.5g}{true}"

    said = {"is": claim.status, "is bounded": claim.bound, "is bounded above": claim.above}
    said["is bounded below"] = claim.below
    return ClaimTest(
        f"margin {claim.name} " + " and ".join(f"{k} {v}" for k, v in said.items() if v), test, seen
    )


def _plan_parts(claim: Claim, config: Config) -> Iterator[ClaimTest]:
    nodes, edges = (config.graph.nodes, config.graph.edges_by_id) if config.graph else ({}, {})
    if claim.mode:
        yield _one_of("mode", [claim.mode], lambda view: view.plan.mode)
    if claim.path:
        for name in claim.path:
            require_exactly(name, nodes, "operating point")
        yield _one_of("path", [" > ".join(claim.path)], lambda view: " > ".join(view.plan.path))
    if under_way := claim.under_way:
        require(under_way, edges, "edge")
        yield _of_view(
            f"{under_way} is under way",
            lambda view: any(fnmatchcase(edge, under_way) for edge in view.plan.edges[:1]),
            lambda view: f"{view.plan.edges[0] if view.plan.edges else 'no edge'} is under way",
        )
    if blocked := claim.blocked:
        require(blocked, edges, "edge")
        yield _of_view(
            f"{blocked} is blocked" + (f" because of {claim.because!r}" if claim.because else ""),
            lambda view: any(
                fnmatchcase(e, blocked) and claim.because in why for e, why in view.plan.blocked
            ),
            lambda view: "; ".join(f"{e}: {why}" for e, why in view.plan.blocked[:2]) or "no edge is blocked",
        )


def _alternatives(claim: Claim) -> tuple[Claim, ...]:
    return claim.any_of if isinstance(claim, Expectation) else ()


def truth_named(claim: Claim) -> list[str]:
    """The true values that a claim speaks of."""
    compared = (claim.margin.above, claim.margin.below) if claim.margin else ()
    in_alternatives = [name for alternative in _alternatives(claim) for name in truth_named(alternative)]
    return [*claim.truth, *filter(None, compared), *in_alternatives]


def _parts(claim: Claim, config: Config) -> Iterator[ClaimTest]:
    if claim.reaches:
        yield at_point(claim.reaches, config)
    if claim.truth:
        yield within(claim.truth)
    if claim.state:
        yield _one_of("state", claim.state, lambda view: view.state)
    if claim.authority:
        yield _one_of("authority", [claim.authority], lambda view: view.authority)
    if claim.condition:
        known = ["unknown", *config.supervision.accidents]
        if config.graph:
            known += [node.condition for node in config.graph.nodes.values() if node.condition]
            known += [name for edge in config.graph.edges for name in edge.conditions]
        for name in claim.condition:
            require_exactly(name, dict.fromkeys(known), "condition")
        yield _one_of("recognised condition", claim.condition, lambda view: view.condition)
    if claim.alarm:
        yield _alarm(claim.alarm, config)
    if claim.margin:
        require_exactly(claim.margin.name, config.margins.names, "margin")
        yield _margin(claim.margin)
    yield from _plan_parts(claim, config)


def _any_of(parts: list[ClaimTest]) -> ClaimTest:
    def test(sample: Sample) -> bool | None:
        results = [part.test(sample) for part in parts]
        return True if True in results else None if None in results else False

    def seen(sample: Sample) -> str:
        shown = [part for part in parts if part.test(sample)] or parts
        return "; ".join(dict.fromkeys(part.seen(sample) for part in shown))

    return ClaimTest("either " + ", or ".join(part.words for part in parts), test, seen)


def compile_claim(claim: Claim, config: Config, truth_names: Collection[str]) -> ClaimTest:
    """One test for all the parts of a claim. Raises an InputError for a name that nothing has."""
    for name in truth_named(claim):
        require_exactly(name, truth_names, "true value")
    parts = list(_parts(claim, config))
    if alternatives := _alternatives(claim):
        parts.append(_any_of([compile_claim(each, config, truth_names) for each in alternatives]))
    if len(parts) == 1:
        return parts[0]

    def test(sample: Sample) -> bool | None:
        results = [part.test(sample) for part in parts]
        return False if False in results else None if None in results else True

    def seen(sample: Sample) -> str:
        return "; ".join(part.seen(sample) for part in [p for p in parts if not p.test(sample)] or parts)

    return ClaimTest(", and ".join(part.words for part in parts), test, seen)
