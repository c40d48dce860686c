from pathlib import Path
from typing import Annotated

import typer

from smr_tools.commands._options import TIME_HELP, JournalArgument


def command(
    state_dir: JournalArgument,
    at: Annotated[str | None, typer.Option(help=f"{TIME_HELP} The latest incident when not given.")] = None,
    out: Annotated[
        Path | None, typer.Option(help="The folder to write; named by the time otherwise.")
    ] = None,
) -> None:
    """Explain a hold, run-back or shutdown, and archive it."""
    from importlib.util import find_spec

    from smr_edge.incident.finding import find_incident
    from smr_edge.incident.frames import read_frames
    from smr_edge.incident.summary import summarise
    from smr_edge.journal.archive import write_archive
    from smr_edge.journal.reader import read_journal
    from smr_edge.journal.times import controller_time_s, utc

    with read_journal(state_dir, salvage=True) as reader:
        incident = find_incident(reader, None if at is None else controller_time_s(reader, at, 0.0))
        frames = read_frames(reader, incident)
        summary = summarise(reader, incident, frames)
        for topic, words in summary:
            print(f"{topic}: {words}")
        out = out or Path(f"incident-{utc(incident.main.unix_s).replace(':', '')}")
        archive = out / "archive.sqlite"
        if not (archive.exists() and archive.samefile(state_dir)):
            write_archive(reader, incident.from_s, incident.to_s, archive)
        print(f"Archive: {archive}")
        if find_spec("matplotlib") is None:
            print(
                "The report needs the lab extra: run `smr incident` on the archive where that is installed."
            )
            return
        from smr_tools.incident_report import write_page

        write_page(reader, incident, frames, summary, out / "report.html")
        print(f"Report: {out / 'report.html'}")
