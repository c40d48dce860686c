from pathlib import Path
from typing import Annotated

import typer

from smr_tools.commands._options import TIME_HELP, JournalArgument


def command(
    state_dir: JournalArgument,
    start: Annotated[str | None, typer.Option("--from", help=TIME_HELP)] = None,
    end: Annotated[str | None, typer.Option("--to", help="Likewise.")] = None,
    config: Annotated[Path | None, typer.Option(help="Ask what this configuration would have done.")] = None,
    classifier: Annotated[Path | None, typer.Option(help="Ask what this bundle would have done.")] = None,
) -> None:
    """Recompute the recorded decisions and compare them."""
    import math
    from collections import Counter

    from smr_edge.config.controller import Config, load_config
    from smr_edge.core.errors import InputError, OperationError
    from smr_edge.core.release import this_release
    from smr_edge.journal.reader import read_journal
    from smr_edge.journal.times import controller_time_s, utc
    from smr_edge.runtime.replay import Comparer, other_releases, replay

    other = load_config(config) if config else None
    what_if = bool(config or classifier)

    def change(recorded: Config) -> Config:
        return (other or recorded).model_copy(update={"classifier": classifier} if classifier else {})

    comparer, counts, cycles, differing = Comparer(), Counter[str](), 0, 0
    with read_journal(state_dir, salvage=True) as reader:
        from_s, to_s = controller_time_s(reader, start, -math.inf), controller_time_s(reader, end, math.inf)
        others = other_releases(reader, from_s, to_s)
        for release, until_s in others.items():
            print(
                f"Another release ({release}) made this journal up to {until_s:.1f} s. "
                f"This one ({this_release()}) may decide otherwise."
            )
        for recorded, decision in replay(reader, from_s, to_s, change if what_if else None):
            cycles += 1
            differences = comparer.differences(recorded, decision)
            differing += bool(differences)
            for part, was, now in differences:
                counts[part] += 1
                if counts[part] == 1:
                    print(f"First difference in {part}, at {decision.time_s:.2f} s ({utc(recorded.unix_s)})")
                    print(f"  recorded: {was}\n  replayed: {now}")
    if not cycles:
        raise InputError(f"{state_dir}: no full-rate frames are kept in that range")
    if not differing:
        print(f"All {cycles:,} decisions match.")
        return
    parts = ", ".join(f"{part} {count:,}" for part, count in counts.most_common())
    summary = f"{differing:,} of {cycles:,} decisions differ: {parts}"
    if others:
        summary += f"; another release ({', '.join(others)}) made the record, so replay it with that one"
    if not what_if:
        raise OperationError(summary)
    print(f"{summary}.\nThe frames are the recorded ones: the plant does not answer the changed commands.")
