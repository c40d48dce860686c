"""The simulator's side: it takes faults over a socket in the demo's private state folder."""

import asyncio
import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import ValidationError

from smr_edge.config.schema import first_problem
from smr_edge.core.errors import InputError, OperationError
from smr_sim import faults
from smr_sim.faults import Fault

if TYPE_CHECKING:
    from smr_sim.plant import Plant

SOCKET_NAME = "faults.sock"

_GROUPS = {
    "Accident": faults.ACCIDENTS,
    "Slow fault": faults.SLOW_FAULTS,
    "Sensor": faults.SENSOR_FAULTS,
    "Actuator": faults.ACTUATOR_FAULTS,
    "Link": faults.LINK_FAULTS,
}


def _act(plant: "Plant", order: dict[str, Any]) -> None:
    match order:
        case {"inject": dict(fault)}:
            plant.inject(Fault.model_validate(fault | {"onset_s": plant.time_s}))
        case {"clear": str(kind)}:
            plant.clear(kind)
        case {"reset_trip": True}:
            plant.reset_trip()
        case _ if order:
            raise InputError("expected inject, clear or reset_trip")


def _answer(plant: "Plant", order: dict[str, Any]) -> dict[str, object]:
    try:
        _act(plant, order)
    except ValidationError as error:
        return {"error": first_problem(error)}
    except (InputError, OperationError) as error:
        return {"error": str(error)}
    return {
        "groups": _GROUPS,
        "actuators": faults.ACTUATORS,
        "active": [fault.model_dump() for fault in plant.faults if plant.time_s < fault.end_s],
        "trip_cause": plant.trip_cause,
    }


@asynccontextmanager
async def serve_desk(plant: "Plant", state_dir: Path) -> AsyncIterator[None]:
    async def attend(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with closing(writer), suppress(OSError, ValueError):
            writer.write(json.dumps(_answer(plant, json.loads(await reader.readline()))).encode() + b"\n")
            await writer.drain()

    state_dir.mkdir(parents=True, exist_ok=True, mode=0o700)
    with closing(await asyncio.start_unix_server(attend, state_dir / SOCKET_NAME)):
        yield
