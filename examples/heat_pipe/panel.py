"""The local panel of plant.py. Its drills stand in for an operator, who writes a logbook."""

import argparse
import csv
import sys
import time
from datetime import UTC, datetime
from pathlib import Path

from plant import DRYOUT, LOCAL_POWER_KW, REMOTE, RESET
from pymodbus.client import ModbusTcpClient

IDLE, HALF, FULL = (80, 250, 0), (200, 500, 1), (400, 1000, 1)
DRY = 600
# What the logbook calls it, where the operator goes, the dry-out in thousandths, and for how many seconds.
DRILLS = {
    "tour": [
        ("idle", IDLE, 0, 12),
        ("generating", FULL, 0, 30),
        ("generating", HALF, 0, 15),
        ("generating", FULL, 0, 12),
        ("generating", HALF, 0, 6),
        ("idle", IDLE, 0, 15),
    ],
    "dryout-drill": [
        ("generating", FULL, 0, 12),
        ("dryout", FULL, DRY, 8),
        ("dryout", HALF, DRY, 12),
        ("generating", HALF, 0, 10),
        ("generating", FULL, 0, 10),
        ("dryout", FULL, DRY, 6),
        ("exclude", IDLE, 0, 10),
    ],
}
SWITCHES = {
    "remote": (REMOTE, 1),
    "local": (REMOTE, 0),
    "reset": (RESET, 1),
    "dryout": (DRYOUT, DRY),
    "repair": (DRYOUT, 0),
}
LAG_S = 1.5  # from a hand on the panel to the readings


def write(plc: ModbusTcpClient, at: int, *values: int) -> None:
    if plc.write_registers(at, list(values)).isError():
        sys.exit(f"the PLC refused {values} at register {at}")


def ramp(plc: ModbusTcpClient, goal: tuple[int, int, int], seconds: int) -> None:
    present = plc.read_holding_registers(LOCAL_POWER_KW, count=3).registers
    for _ in range(seconds):
        steps = zip(present, goal, (40, 100, 1), strict=True)
        present = [now + max(-most, min(most, wanted - now)) for now, wanted, most in steps]
        write(plc, LOCAL_POWER_KW, *present)
        time.sleep(1)


def drill(plc: ModbusTcpClient, name: str, logbook: Path) -> None:
    write(plc, REMOTE, 0)
    with logbook.open("a", newline="") as file:
        book = csv.writer(file)
        if not file.tell():
            book.writerow(["start", "end", "label"])
        for label, goal, dryout, seconds in DRILLS[name]:
            print(f"{label}: {goal[0]} kW for {seconds} s", flush=True)
            start_s = time.time() + LAG_S
            write(plc, DRYOUT, dryout)
            ramp(plc, goal, seconds)
            times = (datetime.fromtimestamp(at_s, UTC) for at_s in (start_s, time.time()))
            book.writerow([*(at.isoformat(timespec="milliseconds") for at in times), label])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=[*SWITCHES, *DRILLS])
    parser.add_argument("--port", type=int, default=5021)
    parser.add_argument("--logbook", type=Path, default=Path("logbook.csv"))
    arguments = parser.parse_args()
    with ModbusTcpClient("127.0.0.1", port=arguments.port) as plc:
        if not plc.connected:
            sys.exit(f"no plant on port {arguments.port}; start plant.py")
        if arguments.action in DRILLS:
            drill(plc, arguments.action, arguments.logbook)
        else:
            write(plc, *SWITCHES[arguments.action])


if __name__ == "__main__":
    main()
