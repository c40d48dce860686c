"""`smr check`: validate a configuration, connect to its devices, and print every point."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from smr_tools.commands._options import DEFAULT_STATE_DIR, ConfigArgument, StateDirOption

if TYPE_CHECKING:
    from smr_edge.config.api import ApiConfig, Mqtt
    from smr_edge.config.controller import Config
    from smr_edge.fieldbus.survey import DeviceReport


def command(
    config: ConfigArgument = None,
    plant: Annotated[
        list[str] | None, typer.Option(metavar="URL", help="Another address, or NAME=URL for each device.")
    ] = None,
    state_dir: StateDirOption = DEFAULT_STATE_DIR,
) -> None:
    """Validate, show what a restart would change, connect and read every point. Writes nothing."""
    import asyncio

    from smr_edge.config.console import load_console
    from smr_edge.config.plant import with_url
    from smr_edge.config.slips import load_config_without_slips
    from smr_edge.controller.controller import Controller
    from smr_edge.core.errors import OperationError
    from smr_edge.fieldbus.survey import survey
    from smr_edge.planning.reachability import reachability_notes

    loaded = load_config_without_slips(config)
    # Models and cross-references are checked as they are loaded, so load what `smr run` would.
    Controller(loaded)
    load_console(loaded.api.console, loaded.plant)
    _check_secrets(loaded.api)
    if loaded.peer:
        from smr_edge.api.peer import check_peer_files

        check_peer_files(loaded.peer)
    plant_config = loaded.plant
    for url in plant or ():
        plant_config = with_url(plant_config, url)
    print(f"{plant_config.name}: the configuration is valid")
    if plant_config.handshake is None:
        print("It has no handshake, so the controller can only advise.")
    for note in reachability_notes(loaded.graph) if loaded.graph else ():
        print(f"Note: in the graph, {note}")
    _print_changes(loaded.model_copy(update={"plant": plant_config}), state_dir)
    reports = asyncio.run(survey(plant_config, loaded.period_s))
    for report in reports:
        _print_report(report)
    failed = [f"{report.name}: {report.problems[0]}" for report in reports if report.problems]
    if loaded.api.mqtt and (problem := _try_broker(loaded.api.mqtt)):
        failed.append(problem)
    if failed:
        raise OperationError("; ".join(failed))
    print(f"\nAll {len(plant_config.channels)} channels are good.")


def _print_changes(config: "Config", state_dir: Path) -> None:
    """Compare with what last ran on the state folder, if this plant's controller has run there."""
    from smr_tools.deploy.next_start import last_setup, next_setup

    try:
        last = last_setup(state_dir)
    except PermissionError:
        print(f"\nThis user may not read {state_dir}, so what a restart would change is not shown.")
        return
    changed = None
    if last is None or last.setting("plant.identity") in (None, config.plant.identity):
        upcoming = next_setup(config, state_dir, last)
        changed = upcoming.differences_from(last) if last else None
    if changed is not None:
        print(f"\nA restart on {state_dir} will change{':' if changed else ' nothing.'}")
        for difference in changed:
            print(f"  {difference}")
    elif state_dir != DEFAULT_STATE_DIR:
        print(f"\nThis plant's controller has not run on {state_dir}, so there is nothing to compare with.")


def _try_broker(config: "Mqtt") -> str | None:
    """Log in to the broker and publish nothing. Returns the problem, if there is one."""
    import secrets
    from contextlib import closing

    from smr_edge.api.mqtt_connection import Broker, BrokerConnection
    from smr_edge.core.errors import OperationError

    # An id of its own, since a broker drops the earlier client of two with the same.
    with closing(BrokerConnection(Broker(config), f"smr-check-{secrets.token_hex(4)}")) as connection:
        try:
            connection.open(announce=False)
        except OperationError as error:
            return str(error)
    print(f"\nThe MQTT broker at {config.url} accepts this box.")
    return None


def _check_secrets(api: "ApiConfig") -> None:
    """Load the API's certificates and the webhook's files, each of which raises an InputError if unfit."""
    if api.tls:
        from smr_edge.api.listener import encryption

        encryption(api.tls)
    if api.webhook:
        from smr_edge.api.client import trusting
        from smr_edge.api.webhook import receivers_token

        trusting(api.webhook.ca_file)
        if api.webhook.token_file:
            receivers_token(api.webhook.token_file)


def _print_report(report: "DeviceReport") -> None:
    print(f"\nDevice {report.name} at {report.url}")
    names = [point.tag.name if point.tag.role == "channel" else str(point.tag) for point in report.points]
    name_width, unit_width = max(map(len, names)), max(len(point.unit) for point in report.points)
    for name, point in zip(names, report.points, strict=True):
        value = _format_value(point.value)
        quality = point.quality.name.lower() + (f" ({point.note})" if point.note else "")
        print(f"  {name:<{name_width}}  {value:>12}  {point.unit:<{unit_width}}  {quality}")
    for problem in report.problems:
        print(f"  Problem: {problem}")
    for advice in report.advice:
        print(f"  Note: {advice}")


def _format_value(value: float) -> str:
    """Six significant digits, but every digit of a whole number such as an identity."""
    if math.isnan(value):
        return "-"
    whole = value % 1 == 0 and abs(value) < 1e10
    return f"{value:.0f}" if whole else f"{value:.6g}"
