from pathlib import Path
from typing import Annotated

import typer

from smr_tools.commands._options import DEFAULT_STATE_DIR, StateDirOption


def command(
    backup: Annotated[Path, typer.Argument(help="From `smr backup`.")],
    config_dir: Annotated[Path, typer.Argument(help="The folder for the configuration and its models.")],
    replace: Annotated[
        bool, typer.Option("--replace", help="Move an existing configuration and journal aside.")
    ] = False,
    state_dir: StateDirOption = DEFAULT_STATE_DIR,
) -> None:
    """Put a backup in place. The controller then raises the plant only when a person asks."""
    from smr_edge.core.decision import FALLBACKS
    from smr_edge.journal.times import utc
    from smr_tools.deploy.restore import restore_backup

    restored = restore_backup(backup, config_dir, state_dir, replace)
    print(f"The backup of {utc(restored.description.unix_s)} is restored to {config_dir} and {state_dir}.")
    for folder in restored.moved_aside:
        print(f"What was there before is in {folder}")
    for path in restored.missing_secrets:
        print(f"To do: {path} is not in the backup; put it there.")
    if restored.description.webhook_left_out:
        print(f"To do: api.webhook is not in the backup; add it to {config_dir / 'controller.yaml'}.")
    if (state := restored.last_state) and state.subject in FALLBACKS:
        print(f"Warning: it was made in the state {state.subject} ({state.message}).")
        print("In autonomous authority the controller takes that up, whatever the plant has done since.")
    print("It will start with the alarm state_lost. To raise the plant, reset that and request a target.")
