from pathlib import Path
from typing import Annotated

import typer

from smr_tools.commands._options import DEFAULT_STATE_DIR, StateDirOption


def command(
    out: Annotated[Path, typer.Option(help="The file to write, NAME.tar.gz.")],
    config: Annotated[
        Path | None, typer.Argument(help="A controller file or its folder; the one last run when not given.")
    ] = None,
    with_secrets: Annotated[
        bool, typer.Option("--with-secrets", help="Also tokens, keys, passwords and the webhook's URL.")
    ] = False,
    state_dir: StateDirOption = DEFAULT_STATE_DIR,
) -> None:
    """Save the configuration, models, journal and state as one file. The controller may be running."""
    from smr_edge.config.controller import controller_file, load_config
    from smr_edge.journal.changes import summary
    from smr_edge.journal.setup import Setup
    from smr_edge.runtime.config_source import noted_config_file
    from smr_edge.runtime.model_store import ModelStore
    from smr_tools.deploy.backup import write_backup
    from smr_tools.deploy.next_start import last_setup
    from smr_tools.deploy.packing import check_name

    check_name(out)
    source = controller_file(config) if config else noted_config_file(state_dir)
    description = write_backup(source, state_dir, out, with_secrets)
    print(f"{out}: {out.stat().st_size / 2**20:.1f} MiB, from {source} and {state_dir}")
    print(
        "It holds secrets, and is not encrypted."
        if with_secrets
        else "Tokens, keys and passwords are left out."
    )
    if description.webhook_left_out:
        print("So is api.webhook, since its URL is a secret.")
    last = last_setup(state_dir)
    saved = Setup.of(ModelStore(state_dir, load_config(source)).with_promotions(last))
    if last and (changed := saved.differences_from(last)):
        print(f"Note: the saved files differ from what last ran: {summary(changed)}")
