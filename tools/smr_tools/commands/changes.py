from smr_tools.commands._options import DEFAULT_STATE_DIR, StateDirOption


def command(state_dir: StateDirOption = DEFAULT_STATE_DIR) -> None:
    """List each change of configuration or model that the journal holds, oldest first."""
    from smr_edge.journal.changes import Difference
    from smr_edge.journal.events import CHANGE
    from smr_edge.journal.reader import read_journal
    from smr_edge.journal.times import utc

    with read_journal(state_dir, salvage=True) as reader:
        events = reader.events(kinds=[CHANGE])
    for event in events:
        print(f"{utc(event.unix_s)}  {event.subject} changed")
        for difference in event.details["differences"]:
            print(f"  {Difference(**difference)}")
    if not events:
        print("No change is on record.")
