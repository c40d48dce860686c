"""What the instruments cannot tell apart, and which further instrument would help."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from smr_tools.commission.record import Record

_HIDDEN_SHOWN = 2


def ambiguities(record: Record, estimate_scores: dict[str, Any]) -> Iterator[tuple[str, str, str]]:
    """Two things that cannot be told apart, and how that was found."""
    if record.faults:
        for signature in record.faults.signatures:
            if not signature.changes:
                yield signature.fault, "a healthy plant", "no instrument shows it"
            elif len(signature.changes) == 1:
                yield (
                    signature.fault,
                    f"a failure of {signature.changes[0].channel}",
                    "no other instrument shows it",
                )
        for alike in record.faults.look_alikes:
            yield *alike.faults, "at some severities they move the instruments alike"
    for name, score in record.class_scores.items():
        for other in score.mistaken_for:
            yield name, other, "the classifier named the second in held-out runs of the first"
    channels = estimate_scores.get("channels", {})
    for name in (name for name, scores in channels.items() if scores["blame_after_s"] is None):
        is_alone = name in estimate_scores["unvouched"]
        why = (
            "no other channel vouches for it" if is_alone else "they can look the same, so it is never blamed"
        )
        yield f"a failure of {name}", "the process" if is_alone else "the process, or one other sensor", why
    for first, second in sorted(
        {tuple(sorted([name, other])) for name in channels for other in channels[name]["looks_like"]}
    ):
        yield f"a drift of {first}", f"a drift of {second}", "each one's estimate leans on the other"


def helpful_instruments(record: Record, estimate_scores: dict[str, Any]) -> list[tuple[str, list[str]]]:
    """Each instrument that would help, with what it would do. The one that would do most comes first."""
    uses: dict[str, list[str]] = defaultdict(list)

    def measure(hidden: Sequence[str], use: str) -> None:
        for name in hidden[:_HIDDEN_SHOWN]:
            uses[f"a new one for {name}"].append(use)

    def double(channel: str, use: str) -> None:
        uses[f"a second one for {channel}"].append(use)

    if record.faults:
        for signature in record.faults.signatures:
            if not signature.changes:
                measure(signature.hidden, f"show {signature.fault}")
            elif len(signature.changes) == 1:
                measure(signature.hidden, f"confirm {signature.fault}")
                double(signature.changes[0].channel, f"confirm {signature.fault}")
        for alike in record.faults.look_alikes:
            measure(alike.hidden, f"tell {alike.faults[0]} from {alike.faults[1]}")
    for result in record.sweep:
        if result.verdict in ("safe side", "no sign"):
            double(record.sweep_channels[result.name], f"decide the sweep's case {result.name}")
    for name in estimate_scores.get("unvouched", ()):
        double(name, "show a drift of the first, for which no other channel vouches")
    return sorted(uses.items(), key=lambda item: -len(item[1]))
