"""ThingsBoard Gateway's environment, and its settings for one batched read forwarded to a local broker."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

from smr_edge.config.controller import Config
from smr_edge.core.errors import InputError, OperationError

REQUIREMENTS = ("thingsboard-gateway==3.8.5", "pymodbus==3.9.2", "pyserial", "pyserial-asyncio")
CACHE = (
    Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache").expanduser() / "smr-edge/thingsboard-gateway-3.8.5"
)
_RATE_LIMITS = (
    *("rateLimits", "dpRateLimits", "messagesRateLimits"),
    *("deviceRateLimits", "deviceDpRateLimits", "deviceMessagesRateLimits"),
)


def broker() -> str:
    if path := shutil.which("mosquitto") or shutil.which("mosquitto", path="/usr/sbin"):
        return path
    raise InputError("the gateway and `rate` need the MQTT broker mosquitto; install it")


def interpreter(environment: Path | None) -> Path:
    """Of the environment that is named, or of one that pip fills in the cache folder on first use."""
    python, finished = (environment or CACHE).absolute() / "bin/python", CACHE / "installed"
    if environment is None and not finished.exists():
        print(f"Installing {REQUIREMENTS[0]} with pip into {CACHE}", file=sys.stderr)
        for step in (
            [sys.executable, "-m", "venv", "--clear", str(CACHE)],
            [str(python), "-m", "pip", "install", "--quiet", *REQUIREMENTS],
        ):
            if subprocess.run(step, stdout=sys.stderr).returncode:
                raise OperationError(
                    "the gateway could not be installed; give --gateway-venv or --no-gateway"
                )
        finished.touch()
    if not any(python.parents[1].glob("lib/*/site-packages/thingsboard_gateway")):
        raise InputError(f"{environment}: expected a virtual environment with {' '.join(REQUIREMENTS)}")
    broker()
    return python


def write_settings(folder: Path, config: Config, broker_port: int) -> Path:
    """`config` has its channels side by side as float32. Returns the main file."""
    (device,), channels = config.plant.devices.values(), config.plant.channels
    first = channels[0].address.offset or 0
    block = {
        "tag": "${address}",
        "type": "32float",
        "functionCode": 3,
        "objectsCount": 2,
        "address": f"{first}-{first + 2 * len(channels) - 1}",
        "maxRegistersPerRequest": 2 * len(channels),
    }
    slave = {
        "host": "127.0.0.1",
        "port": device.endpoint.port,
        "type": "tcp",
        "method": "socket",
        "unitId": device.unit_id,
        "byteOrder": "BIG",
        "wordOrder": "BIG",
        "deviceName": "plant",
        "pollPeriod": round(1e3 * config.period_s),
        "timeseries": [block],
        "attributes": [],
    }
    platform = {
        "host": "127.0.0.1",
        "port": broker_port,
        "security": {"accessToken": "bench"},
        "qos": 1,
        "remoteShell": False,
        "remoteConfiguration": False,
        "reportStrategy": {"type": "ON_RECEIVED"},
        "statistics": {"enable": False, "enableCustom": False},
        **dict.fromkeys(_RATE_LIMITS, "0:0,"),
    }
    files = {
        "modbus.json": {"name": "modbus", "logLevel": "WARNING", "master": {"slaves": [slave]}},
        # pymodbus would log a deprecation for each value, and that is no fair cost.
        "logs.json": {"version": 1, "root": {"level": "ERROR"}, "loggers": {"pymodbus": {"level": "ERROR"}}},
        "tb_gateway.json": {
            "thingsboard": platform,
            "storage": {"type": "memory", "read_records_count": 100, "max_records_count": 100_000},
            "grpc": {"enabled": False},
            "connectors": [{"name": "modbus", "type": "modbus", "configuration": "modbus.json"}],
        },
    }
    for name, content in files.items():
        (folder / name).write_text(json.dumps(content))
    return folder / "tb_gateway.json"
