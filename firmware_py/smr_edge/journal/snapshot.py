"""A whole copy of a journal at one moment, also while a controller writes it."""

from contextlib import closing
from pathlib import Path

from smr_edge.journal import schema
from smr_edge.journal.reader import read_journal
from smr_edge.journal.store import merge_tail


def copy_journal(state_dir: Path, target: Path) -> None:
    """Write the journal, in the format that it has, as one file. Damage is read around, with a warning."""
    with read_journal(state_dir, salvage=True) as reader:

        def copy() -> None:
            target.unlink(missing_ok=True)
            with closing(schema.open_file(target, "rwc")) as database:
                reader.database.backup(database)
                database.execute("PRAGMA journal_mode = DELETE")
                (verdict,) = database.execute("PRAGMA quick_check(1)").fetchone()
                if verdict != "ok":
                    raise schema.DamagedJournal(" ".join(verdict.split()))
                with database:
                    merge_tail(database, reader.path)

        reader.despite_damage(copy)
