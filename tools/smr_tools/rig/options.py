"""How the command line asks for plant and controller to be connected."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from urllib.parse import urlsplit

from smr_edge.api.client import Client
from smr_edge.api.tokens import read_token
from smr_edge.config.loading import load_yaml
from smr_edge.core.errors import InputError
from smr_sim.scenario import Scenario
from smr_tools.rig.external import TagMap
from smr_tools.rig.suite import RigSetup


def setup_from(
    plant: Sequence[str], config: Path | None, step_s: float | None, speed: float | None, tags: Path | None
) -> RigSetup:
    """The connection that the values of --plant name."""
    setup = RigSetup(config, step_s, speed=speed)
    match list(plant):
        case [] | ["lockstep"]:
            pass
        case ["opcua"]:
            setup = replace(setup, protocol="opcua")
        case ["modbus"]:
            setup = replace(setup, protocol="modbus")
        case ["configured"]:
            setup = replace(setup, plant_urls=())
        case urls if all("://" in url for url in urls):
            setup = replace(setup, plant_urls=tuple(urls))
        case _:
            raise InputError(f"--plant {' '.join(plant)}: give lockstep, opcua, modbus, configured or a URL")
    if speed and setup.lockstep:
        raise InputError("--speed needs --plant; lock-step runs as fast as it can")
    if step_s and setup.plant_urls is not None:
        raise InputError("--step-s is for a simulated plant, not for your own server")
    if tags and setup.plant_urls is None:
        raise InputError("--tags is for your own plant; give its URL with --plant")
    return replace(setup, tag_map=load_yaml(tags, TagMap)) if tags else setup


def with_box(
    setup: RigSetup, url: str | None, token_file: Path | None, ca_file: Path | None, listen: str | None
) -> RigSetup:
    """The same, with the controller on the box whose API is at `url`, if one is given."""
    if url is None:
        if token_file or ca_file or listen:
            raise InputError("--token-file, --ca-file and --listen need --controller")
        return setup
    if not (setup.protocol and token_file and listen):
        raise InputError("--controller needs --plant opcua or modbus, --listen HOST:PORT and --token-file")
    try:
        place = urlsplit(f"//{listen}")
        host, port = place.hostname, place.port
    except ValueError:
        host = port = None
    if not (host and port):
        raise InputError(f"--listen {listen}: expected HOST:PORT")
    return replace(setup, client=Client(url, read_token(token_file), ca_file), listen=(host, port))


def check_own_plant(named: Sequence[Scenario], setup: RigSetup, autonomous: bool) -> None:
    """Nothing is written to a plant that is not the rig's own without being asked for in so many words."""
    if not named:
        raise InputError("name the scenarios to run on your own plant")
    if not autonomous and (
        setup.tag_map.tags or any(scenario.authority == "autonomous" for scenario in named)
    ):
        raise InputError("this would write to your plant; add --autonomous to allow that")
