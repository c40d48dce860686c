from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from smr_edge.core.errors import InputError
from smr_tools.commands._options import DEFAULT_STATE_DIR, ConfigArgument, StateDirOption

if TYPE_CHECKING:
    from smr_edge.config.peer import PeerConfig


def command(
    config: ConfigArgument = None,
    plant: Annotated[
        list[str] | None, typer.Option(metavar="URL", help="opc.tcp://host:port or modbus://host:port.")
    ] = None,
    authority: Annotated[
        Literal["advisory", "autonomous"] | None, typer.Option(help="Advisory, the default, writes nothing.")
    ] = None,
    http_port: Annotated[int | None, typer.Option(min=0, max=65535, help="0 picks a free port.")] = None,
    state_dir: StateDirOption = DEFAULT_STATE_DIR,
    speed: Annotated[float, typer.Option(min=1, max=1e6, help="Keep up with a sped-up simulator.")] = 1.0,
    peer: Annotated[
        str | None, typer.Option(metavar="URL", help="The other box of a pair: https://host:port.")
    ] = None,
    peer_token_file: Annotated[
        Path | None, typer.Option(help="An operator's token of the other box.")
    ] = None,
    peer_ca_file: Annotated[Path | None, typer.Option(help="The certificate to trust for --peer.")] = None,
) -> None:
    """Run the controller."""
    import os

    # The arrays are tiny, and a pool of idle threads costs memory and start-up time.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    import uvloop

    from smr_edge import app
    from smr_edge.config.controller import controller_file, load_config
    from smr_edge.config.plant import with_url

    settings = load_config(config)
    for url in plant or ():
        settings = settings.model_copy(update={"plant": with_url(settings.plant, url)})
    if http_port is not None:
        settings = settings.model_copy(update={"api": settings.api.model_copy(update={"port": http_port})})
    if peer is not None or peer_token_file or peer_ca_file:
        changed = _peer(settings.peer, peer, peer_token_file, peer_ca_file)
        settings = settings.model_copy(update={"peer": changed})
    uvloop.run(app.run(settings, authority, state_dir, speed, config_file=controller_file(config)))


def _peer(
    configured: "PeerConfig | None", url: str | None, token_file: Path | None, ca_file: Path | None
) -> "PeerConfig":
    """The controller file's `peer` section, with the options that were given laid over it."""
    from pydantic import ValidationError

    from smr_edge.config.peer import PeerConfig
    from smr_edge.config.schema import first_problem

    options = {"url": url, "token_file": token_file, "ca_file": ca_file}
    keys = dict(configured or {}) | {key: value for key, value in options.items() if value is not None}
    if not {"url", "token_file"} <= keys.keys():
        raise InputError("a peer needs both --peer and --peer-token-file")
    try:
        return PeerConfig.model_validate(keys)
    except ValidationError as error:
        raise InputError(f"--peer {keys['url']}: {first_problem(error)}") from None
