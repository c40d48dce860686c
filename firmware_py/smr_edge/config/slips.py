"""Slips: settings that fit the schema, yet cannot do what their author meant.

`smr check` refuses a configuration that has one. `smr run` does not, because a box with nobody on site
must go on supervising after an upgrade. It raises an alarm for each slip, and mends those that are unsafe.
"""

from collections.abc import Iterable, Iterator, Mapping
from difflib import get_close_matches
from itertools import combinations
from math import inf, isfinite
from pathlib import Path
from typing import NamedTuple

from smr_edge.config.alarm_subjects import Place, alarm_subjects, limits_and_symptoms
from smr_edge.config.controller import Config, controller_file, load_config
from smr_edge.config.loading import locate
from smr_edge.config.plant import Channel
from smr_edge.config.schema import Band
from smr_edge.config.supervision import DEFAULT_RULES, Level, Limit, Rule
from smr_edge.core.errors import InputError
from smr_edge.core.findings import Fact

_FALLBACKS_MILDEST_FIRST = ("hold", "run_back", "shutdown")
_SLIPS_SHOWN = 20
_LONG_WORD_LETTERS = 8
_LONG_WORD_LIKENESS = 0.9  # by difflib: `acident` is this like `accident`, and `incident` is not


class Slip(NamedTuple):
    """One setting that cannot work: the keys that lead to it, and why."""

    place: Place
    cause: str

    @property
    def key(self) -> str:
        return ".".join(map(str, self.place))


def find_slips(config: Config) -> list[Slip]:
    """Every slip in a configuration."""
    subjects = alarm_subjects(config)
    return [
        *_unknown_kinds(config),
        *_rows_that_match_nothing(config, subjects),
        *_sources_that_match_nothing(config, subjects),
        *_row_keys_without_effect(config),
        *_limits_that_cannot_work(config),
        *_conditions_that_never_hold(config),
        *_fallbacks_out_of_order(config),
    ]


def load_config_without_slips(path: Path | None = None) -> Config:
    """As `load_config`, but an InputError names each slip with its file and line."""
    config = load_config(path)
    slips = find_slips(config)
    if not slips:
        return config
    file = controller_file(path)
    lines = [f"{locate(file, slip.place)}: {slip.cause}" for slip in slips[:_SLIPS_SHOWN]]
    if len(slips) > _SLIPS_SHOWN:
        lines.append(f"and {len(slips) - _SLIPS_SHOWN} more")
    raise InputError("\n".join(lines))


def slip_facts(config: Config) -> tuple[Fact, ...]:
    """The facts that a running controller reports for as long as its configuration has slips."""
    return tuple(Fact("config_slip", slip.key, f"{slip.key}: {slip.cause}") for slip in find_slips(config))


def with_slips_mended(config: Config) -> Config:
    """The configuration as the controller obeys it. Some slips would weaken its response to an accident.

    A misspelt kind acts as the kind that was meant, and any other unknown kind warns at high priority.
    A fallback goes at least as low as a milder one.
    """
    limits, symptoms = dict(config.supervision.limits), dict(config.diagnosis.symptoms)
    for name, limit in limits.items():
        limits[name] = limit.model_copy(update={"kind": _kind_in_force(config, limit.kind, name)})
    for name, symptom in symptoms.items():
        symptoms[name] = symptom.model_copy(update={"kind": _kind_in_force(config, symptom.kind, name)})
    rows = dict(config.supervision.consequences)
    for _, name, kind in limits_and_symptoms(config):
        if not _has_rule(config, _kind_in_force(config, kind, name), name):
            rows[f"{kind}:{name}"] = Rule(priority="high")
    fallbacks = {name: dict(getattr(config.guard, name)) for name in _FALLBACKS_MILDEST_FIRST}
    for milder, stronger in combinations(_FALLBACKS_MILDEST_FIRST, 2):
        for setpoint in _higher_setpoints(config, fallbacks[stronger], fallbacks[milder]):
            fallbacks[stronger][setpoint] = fallbacks[milder][setpoint]
    return config.model_copy(
        update={
            "supervision": config.supervision.model_copy(update={"limits": limits, "consequences": rows}),
            "diagnosis": config.diagnosis.model_copy(update={"symptoms": symptoms}),
            "guard": config.guard.model_copy(update=fallbacks),
        }
    )


def _is_misspelling(word: str, meant: str) -> bool:
    """Whether two words differ only in case, in an ending, or by a typing error.

    This is strict on purpose: a limit of the kind `drip`, `trap` or `strip` must not shut the plant down.
    """
    word, meant = word.lower(), meant.lower()
    if word.startswith(meant):
        endings = ("", "s", "ed", meant[-1], f"{meant[-1]}ed")  # trip, trips, triped, tripp, tripped
        return word.removeprefix(meant) in endings
    # The word with two neighbouring letters swapped, in each place.
    swaps = (meant[:at] + meant[at + 1] + meant[at] + meant[at + 2 :] for at in range(len(meant) - 1))
    if word in swaps:
        return True
    # A long word stays recognisable with a letter or two missing or wrong.
    return len(meant) >= _LONG_WORD_LETTERS and bool(
        get_close_matches(word, [meant], cutoff=_LONG_WORD_LIKENESS)
    )


def _has_rule(config: Config, kind: str, subject: str) -> bool:
    rows = config.supervision.consequences
    return kind in DEFAULT_RULES or kind in rows or f"{kind}:{subject}" in rows


def _kind_in_force(config: Config, kind: str, subject: str) -> str:
    """The kind itself, unless it has no rule and is a misspelling of a kind that has one."""
    if _has_rule(config, kind, subject):
        return kind
    with_rules = ["trip", "accident", *(key for key in config.supervision.consequences if ":" not in key)]
    return next((meant for meant in with_rules if _is_misspelling(kind, meant)), kind)


def _unknown_kinds(config: Config) -> Iterator[Slip]:
    for place, name, kind in limits_and_symptoms(config):
        if _has_rule(config, kind, name):
            continue
        meant = _kind_in_force(config, kind, name)
        if meant != kind:
            advice = f"write {meant!r}, as which a running controller treats it"
        else:
            advice = "it only warns; name a built-in kind, or add the row"
        cause = f"the kind {kind!r} is not built in and has no row in supervision.consequences; {advice}"
        yield Slip((*place, "kind"), cause)


def _why_no_such_alarm(name: str, subjects: Mapping[str, set[str]], stages: Iterable[str]) -> str | None:
    """Why no alarm can be named "kind:subject", or None if one can."""
    kind, _, subject = name.partition(":")
    if kind not in subjects:
        is_known = kind in DEFAULT_RULES or kind.startswith(tuple(stages))
        return None if is_known else f"there is no kind of fact named {kind!r}"
    if subject in subjects[kind]:
        return None
    other_kinds = [other for other in subjects if subject in subjects[other]]
    if other_kinds:
        advice = f"it is a subject of {', '.join(other_kinds)}"
    elif similar := get_close_matches(subject, sorted(subjects[kind]), 1):
        advice = f"did you mean {similar[0]!r}?"
    else:
        advice = f"the subjects are: {', '.join(sorted(subjects[kind])[:20]) or 'none'}"
    return f"no {kind} has the subject {subject!r}, so this would never apply; {advice}"


def _rows_that_match_nothing(config: Config, subjects: Mapping[str, set[str]]) -> Iterator[Slip]:
    for key in config.supervision.consequences:
        if ":" in key and (why := _why_no_such_alarm(key, subjects, config.stages)):
            yield Slip(("supervision", "consequences", key), why)


def _sources_that_match_nothing(config: Config, subjects: Mapping[str, set[str]]) -> Iterator[Slip]:
    for name, hazard in config.supervision.hazards.items():
        for index, source in enumerate(hazard.sources):
            place = ("supervision", "hazards", name, "sources", index)
            if why := _why_no_such_alarm(source, subjects, config.stages):
                yield Slip(place, why)
            elif source in hazard.sources[:index]:
                yield Slip(place, f"{source} is given twice, but is only one source")
    for name, symptom in config.diagnosis.symptoms.items():
        for channel in symptom.rests_on:
            if channel not in config.plant.channel_index:
                yield Slip(
                    ("diagnosis", "symptoms", name, "rests_on"), f"there is no channel named {channel!r}"
                )


def _row_keys_without_effect(config: Config) -> Iterator[Slip]:
    for key, row in config.supervision.consequences.items():
        place = ("supervision", "consequences", key)
        kind, _, subject = key.partition(":")
        consequence = config.supervision.rule(kind, subject).consequence
        if consequence == "shutdown" and "latch" in row.model_fields_set and not row.latch:
            yield Slip((*place, "latch"), "a shutdown always latches until a reset; remove `latch: false`")
        if row.escalate and Level[row.escalate.to] <= Level[consequence]:
            cause = f"{row.escalate.to} is no stronger than the row's own consequence, {consequence}"
            yield Slip((*place, "escalate", "to"), cause)


def _range_in_words(channel: Channel) -> str:
    return f"{channel.name} reads from {channel.low:g} to {channel.high:g}"


def _channel(config: Config, name: str) -> Channel:
    return config.plant.channels[config.plant.channel_index[name]]


def _can_lie_within(channel: Channel, low: float, high: float) -> bool:
    """Whether some reading of the channel lies from `low` to `high`."""
    low, high = max(low, channel.low), min(high, channel.high)
    highest_reading = high // 1 if channel.discrete else high  # a discrete channel reads whole numbers
    return low <= highest_reading


def _limit_problem(limit: Limit, channel: Channel) -> tuple[Place, str] | None:
    """The key at fault, if there is one, and why the limit can never be broken, be kept or clear."""
    reads = _range_in_words(channel)
    if (limit.min, limit.max) == (-inf, inf):
        return (), "it has neither `min` nor `max`, so it can never be broken"
    if not _can_lie_within(channel, limit.min, limit.max):
        return (), f"no reading can be {limit}, so it would always be broken: {reads}"
    # One side may stand at the very end of the range, as `min: 0` often does, if the other can be crossed.
    can_be_crossed = limit.min > channel.low or limit.max < channel.high
    if isfinite(limit.max) and limit.max >= channel.high and (limit.max > channel.high or not can_be_crossed):
        return ("max",), f"no reading can pass {limit.max:g}: {reads}"
    if isfinite(limit.min) and limit.min <= channel.low and (limit.min < channel.low or not can_be_crossed):
        return ("min",), f"no reading can fall below {limit.min:g}: {reads}"
    clear_from, clear_to = limit.min + limit.deadband, limit.max - limit.deadband
    is_one_value = limit.deadband > 0 and clear_from == clear_to and not channel.discrete
    if is_one_value or not _can_lie_within(channel, clear_from, clear_to):
        cause = (
            f"no reading lies {limit.deadband:g} inside the band ({limit}), so its alarm could never clear"
        )
        return ("deadband",), f"{cause}: {reads}"
    return None


def _limits_that_cannot_work(config: Config) -> Iterator[Slip]:
    for name, limit in config.supervision.limits.items():
        if problem := _limit_problem(limit, _channel(config, limit.channel)):
            keys, cause = problem
            yield Slip(("supervision", "limits", name, *keys), cause)


def _conditions(config: Config) -> Iterator[tuple[Place, Mapping[str, Band]]]:
    """Each set of bands that must all hold for something to happen."""
    for name, limit in config.supervision.limits.items():
        yield ("supervision", "limits", name, "when"), limit.when
    for name, bands in config.guard.permissives.items():
        yield ("guard", "permissives", name), bands
    if config.graph:
        for name, node in config.graph.nodes.items():
            yield ("graph", "nodes", name, "arrive"), node.arrive
        for index, edge in enumerate(config.graph.edges):
            yield ("graph", "edges", index, "permissives"), edge.permissives


def _conditions_that_never_hold(config: Config) -> Iterator[Slip]:
    for place, bands in _conditions(config):
        for name, band in bands.items():
            channel = _channel(config, name)
            if not _can_lie_within(channel, band.min, band.max):
                yield Slip((*place, name), f"no reading can be {band}: {_range_in_words(channel)}")


def _higher_setpoints(config: Config, values: Mapping[str, float], others: Mapping[str, float]) -> list[str]:
    """The set points that `values` puts further than `others` in the direction that uses up margin."""
    return [
        setpoint.name
        for setpoint in config.plant.setpoints
        if setpoint.name in values
        and setpoint.name in others
        and (values[setpoint.name] - others[setpoint.name]) * setpoint.increase_sign > 0
    ]


def _fallbacks_out_of_order(config: Config) -> Iterator[Slip]:
    for milder, stronger in combinations(_FALLBACKS_MILDEST_FIRST, 2):
        mild_values, strong_values = getattr(config.guard, milder), getattr(config.guard, stronger)
        for name in _higher_setpoints(config, strong_values, mild_values):
            cause = (
                f"{strong_values[name]:g} uses up more margin than the {mild_values[name]:g} of "
                f"guard.{milder}, which a running controller uses instead"
            )
            yield Slip(("guard", stronger, name), cause)
