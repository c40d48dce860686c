"""Runs ThingsBoard Gateway in its own environment, confined to loopback. It imports nothing of ours."""

import os
import sys
import threading
from typing import Any


def _confine(event: str, arguments: tuple[Any, ...]) -> None:
    if event in ("socket.connect", "socket.sendto", "socket.getaddrinfo"):
        host = arguments[0] if event == "socket.getaddrinfo" else arguments[1][0]
        if host != "127.0.0.1":
            raise PermissionError(f"the benchmark does not let the gateway contact {host}")


def _refuse_install(package: str, *_: object, **__: object) -> None:
    raise SystemExit(f"the gateway's environment lacks {package}, or has another version")


def _stop_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(0)


def main(config_path: str) -> None:
    """Run the gateway with its own installing of packages and its update check switched off."""
    sys.addaudithook(_confine)
    threading.Thread(target=_stop_with_parent, daemon=True).start()
    # It would run pip for a missing library, and no setting turns its update check off.
    from thingsboard_gateway.tb_utility.tb_utility import TBUtility

    TBUtility.install_package = staticmethod(_refuse_install)
    from tb_device_mqtt import TBDeviceMqttClient
    from thingsboard_gateway.gateway.tb_gateway_service import TBGatewayService
    from thingsboard_gateway.tb_utility.tb_updater import TBUpdater

    TBUpdater.check_for_new_version = lambda _: None
    # It sends nothing until the platform has answered with rate limits, which a plain broker never does.
    TBDeviceMqttClient.request_service_configuration = lambda _, answer: answer(None, {"error": "none"})
    TBGatewayService(config_path)


if __name__ == "__main__":
    main(sys.argv[1])
