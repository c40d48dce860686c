"""Weighs each serious finding against the other instruments, before it reaches the consequence table.

A finding names the instruments that it rests on. Two findings are independent when no one instrument's
failure could explain both. A finding that would stop the plant has one of three outcomes:

- confirmed by an independent finding: it acts at once;
- contradicted by the other instruments: it becomes the fact `contradicted`, which only refuses increases;
- neither: it is `unconfirmed` until it has lasted for its row's `alone_s`. Then it acts, and says why.
"""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Annotated

from smr_edge.config.controller import Config
from smr_edge.config.supervision import Level
from smr_edge.core.findings import Detection, Fact, Readings
from smr_edge.core.state import Saved, Stateful
from smr_edge.core.text import in_words


@dataclass
class CorroborationState:
    """What corroboration remembers from one cycle to the next."""

    alone_s: dict[str, float] = field(default_factory=dict)  # how long each lone finding has lasted
    distrusted: list[str] = field(default_factory=list)  # the instruments that the others contradict
    lapsed: list[str] = field(default_factory=list)  # the standing findings whose alarm has ever lapsed


def name_of(fact: Fact) -> str:
    return f"{fact.kind}:{fact.subject}"


def safe_side_note(instruments: Sequence[str]) -> str:
    """What an alarm's message adds when it shuts the plant down on the reading of one instrument."""
    return (
        f"; this rests on one instrument, and cannot be told from a failure of {' or '.join(instruments)}, "
        "so the controller takes the safe side"
    )


def _shared_instruments(facts: Sequence[Fact]) -> tuple[str, ...]:
    """The instruments whose failure alone would explain all of these findings."""
    return tuple(name for name in facts[0].rests_on if all(name in fact.rests_on for fact in facts))


class Corroboration(Stateful):
    """Remembers how long each lone finding has lasted, and which instruments are distrusted."""

    state: Annotated[CorroborationState, Saved("state")]

    def __init__(self, config: Config) -> None:
        supervision = config.supervision
        self._rule_of = cache(supervision.rule)
        self._hazards = supervision.hazards
        self._channel_index = config.plant.channel_index
        limit_kinds = {limit.kind for limit in supervision.limits.values()}
        symptom_kinds = {symptom.kind for symptom in config.diagnosis.symptoms.values()}
        # The kinds of fact that tell of the process, and not of an instrument, a link or the controller.
        self._process_kinds = {"accident", "anomaly", *limit_kinds, *symptom_kinds}
        self.state = CorroborationState()

    def after_restore(self) -> None:
        # The state may be that of a configuration with other channels.
        self.state.distrusted = [name for name in self.state.distrusted if name in self._channel_index]

    def weigh(
        self,
        facts: list[Fact],
        readings: Readings,
        detection: Detection,
        latched: Collection[str],
        lapsed: Collection[str],
        step_s: float,
    ) -> list[Fact]:
        """The facts for the consequence table.

        An alarm in `latched` has acted, and needs no more proof. One in `lapsed` has long been contradicted.
        It is probably a failed instrument, so it confirms no other finding for as long as it stands.
        """
        state = self.state
        if not (facts or state.alone_s or state.distrusted or state.lapsed):
            return facts
        self._update_distrust(readings, detection)
        findings = sorted(fact for fact in facts if fact.kind in self._process_kinds)
        state.lapsed = [name for name in map(name_of, findings) if name in lapsed or name in state.lapsed]
        weighed = [fact for fact in facts if fact.kind not in self._process_kinds]
        judged = self._hazard_findings(findings, detection)
        shared_objections = self._objections_to_sources(judged)
        for fact in findings:
            if objection := shared_objections.get(name_of(fact)):
                judged.append((fact, objection))
            elif not (fact.kind == "accident" and fact.subject in self._hazards):
                judged.append(self._against_other_findings(fact, findings))

        lasted_s, state.alone_s = state.alone_s, {}
        for fact, objection in judged:
            name, rule = name_of(fact), self._rule_of(fact.kind, fact.subject)
            if name in latched or not fact.rests_on or Level[rule.consequence] < Level.hold:
                weighed.append(fact._replace(doubted=bool(objection)) if objection else fact)
            elif objection:
                # A contradicted run-back still acts: it can be undone, and the blame may be wrong.
                kind = fact.kind if rule.consequence == "run_back" else "contradicted"
                weighed.append(
                    fact._replace(kind=kind, message=f"{fact.message}, but {objection}", doubted=True)
                )
            elif rule.consequence == "shutdown":
                state.alone_s[name] = lasted_s[name] + step_s if name in lasted_s else 0.0
                weighed.append(_lone(fact, state.alone_s[name], rule.alone_s))
            else:
                weighed.append(fact)
        return weighed

    def _objections_to_sources(self, hazards: Sequence[tuple[Fact, str | None]]) -> dict[str, str]:
        """What contradicts a hazard also contradicts each anomaly that leaves the decision to it."""
        objections = {}
        for fact, objection in hazards:
            for source in self._hazards[fact.subject].sources:
                kind, _, subject = source.partition(":")
                rule = self._rule_of(kind, subject)
                if (
                    objection
                    and kind == "anomaly"
                    and rule.consequence == "refuse_increase"
                    and not rule.escalate
                ):
                    objections[source] = objection
        return objections

    def _update_distrust(self, readings: Readings, detection: Detection) -> None:
        """List the instruments that a balance blames or an estimate disputes.

        One that is listed and then stops reading stays listed, as nothing has shown it to be sound.
        """
        # A blamed sensor that the other balances rule out is only the best of poor fits, and is not listed.
        blamed = [
            anomaly.channels[0]
            for anomaly in detection.anomalies
            if anomaly.blame == "sensor" and anomaly.channels[0] in anomaly.suspects
        ]
        unread = [
            name for name in self.state.distrusted if math.isnan(readings.values[self._channel_index[name]])
        ]
        self.state.distrusted = sorted({*blamed, *readings.disputed, *unread})

    def _distrust_of(self, instruments: Sequence[str]) -> str | None:
        for name in instruments:
            if name in self.state.distrusted:
                return f"the other instruments speak against {name}"
        return None

    def _is_discredited(self, fact: Fact, findings: Sequence[Fact]) -> bool:
        """Whether the instrument behind a lapsed finding would explain this one too."""
        lapsed = [each for each in findings if name_of(each) in self.state.lapsed]
        return any(each is fact or _shared_instruments([each, fact]) for each in lapsed)

    def _against_other_findings(self, fact: Fact, findings: Sequence[Fact]) -> tuple[Fact, str | None]:
        """The finding, and what contradicts it, if anything does.

        If an independent finding confirms it, it is returned with an empty `rests_on`.
        """
        if fact.kind == "anomaly" or not fact.rests_on:  # a detector has weighed its own evidence
            return fact, None
        for other in findings:
            serious = self._rule_of(other.kind, other.subject).consequence != "warn"
            is_trusted = not (self._is_discredited(other, findings) or self._distrust_of(other.rests_on))
            if serious and is_trusted and not _shared_instruments([fact, other]):
                return fact._replace(rests_on=()), None
        return fact, self._distrust_of(fact.rests_on)

    def _hazard_findings(
        self, findings: Sequence[Fact], detection: Detection
    ) -> list[tuple[Fact, str | None]]:
        """One accident for each hazard that has a source, and what contradicts it."""
        results = []
        for name, hazard in self._hazards.items():
            names = (f"accident:{name}", *hazard.sources)
            present = [fact for fact in findings if name_of(fact) in names]
            if not present:
                continue
            witnesses = [fact for fact in present if not self._is_discredited(fact, findings)] or present
            instruments = _shared_instruments(witnesses)
            if len(witnesses) == 1 and witnesses[0].kind == "anomaly":  # one balance is one source at most
                instruments = instruments or (in_words(witnesses[0].subject),)
            evidence = "; ".join(dict.fromkeys(fact.message for fact in present))
            fact = Fact("accident", name, f"{hazard.message or in_words(name)} ({evidence})", instruments)
            absent = [source for source in hazard.sources if source not in map(name_of, witnesses)]
            objection = self._distrust_of(instruments) or _quiet_checks(absent, detection)
            results.append((fact, objection if instruments else None, present))
        # A finding that several hazards share is explained by the one that nothing contradicts.
        explained = {fact for _, objection, present in results if not objection for fact in present}
        return [
            (fact, objection)
            for fact, objection, present in results
            if not (objection and explained.issuperset(present))
        ]


def _quiet_checks(absent_sources: Sequence[str], detection: Detection) -> str | None:
    """In words, the checks that would confirm a hazard, if every one of them is working and sees nothing."""
    checks = [source.partition(":")[2] for source in absent_sources if source.partition(":")[0] == "anomaly"]
    judged = {residual.name for residual in detection.residuals if not math.isnan(residual.value)}
    in_alarm = {anomaly.source for anomaly in detection.anomalies}
    if checks and all(check in judged and check not in in_alarm for check in checks):
        return f"the {' and the '.join(map(in_words, checks))} check sees nothing"
    return None


def _lone(fact: Fact, lasted_s: float, needed_s: float) -> Fact:
    """An unconfirmed finding: only a notice at first, and the finding itself once it has lasted."""
    if lasted_s >= needed_s:
        return fact._replace(message=fact.message + safe_side_note(fact.rests_on))
    message = f"{fact.message}; nothing confirms it yet, and if it lasts {needed_s:g} s a shutdown follows"
    return fact._replace(kind="unconfirmed", message=message)
