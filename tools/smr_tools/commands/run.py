from typing import Annotated, Literal

import typer

from smr_tools.commands._options import DEFAULT_STATE_DIR, ConfigArgument, StateDirOption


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
) -> None:
    """Run the controller."""
    import os

    # The arrays are tiny, and a pool of idle threads costs memory and start-up time.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    import asyncio

    from smr_edge import app
    from smr_edge.config.controller import controller_file, load_config
    from smr_edge.config.plant import with_url

    settings = load_config(config)
    for url in plant or ():
        settings = settings.model_copy(update={"plant": with_url(settings.plant, url)})
    if http_port is not None:
        settings = settings.model_copy(update={"api": settings.api.model_copy(update={"port": http_port})})
    asyncio.run(app.run(settings, authority, state_dir, speed, config_file=controller_file(config)))
