"""The simulator's side of the fault panel. It takes orders over a socket in the demo's state folder."""

import asyncio
import json
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import ValidationError

from smr_edge.config.schema import first_problem
from smr_edge.core.errors import InputError, OperationError
from smr_sim import faults
from smr_sim.faults import Fault

if TYPE_CHECKING:
    from smr_sim.simulated import SimulatedPlant

SOCKET_NAME = "faults.sock"


def _carry_out(plant: "SimulatedPlant", order: dict[str, Any]) -> str:
    """Change the plant as ordered, and say in words what was done."""
    match order:
        case {"inject": dict(fields)}:
            fault = Fault.model_validate(fields | {"onset_s": plant.time_s})
            plant.inject(fault)
            return f"injected {fault.in_words} with severity {fault.severity:g}"
        case {"clear": dict(fields)}:
            fault = Fault.model_validate(fields)
            if fault not in plant.faults:
                raise InputError(f"{fault.in_words} has been cleared already")
            plant.remove(fault)
            return f"{'cancelled' if fault.onset_s > plant.time_s else 'cleared'} {fault.in_words}"
        case {"reset_trip": True}:
            plant.reset_trip()
            return "reset the plant's trip"
    raise InputError("expected inject or clear with a fault, or reset_trip")


def _describe(plant: "SimulatedPlant") -> dict[str, object]:
    """What the panel offers, the faults that act now and those that are still to come."""
    model = plant.definition.model
    groups = {
        "Accident": model.accidents,
        "Slow fault": model.slow_faults,
        "Sensor": faults.SENSOR_FAULTS,
        "Actuator": model.equipment_faults,
        "Link": faults.LINK_FAULTS,
    }
    actuators = [target for kind in model.equipment_faults for target in model.faults[kind].targets]
    return {
        "groups": groups,
        "actuators": list(dict.fromkeys(actuators)),
        "time_s": plant.time_s,
        "active": [fault.model_dump() for fault in plant.faults if fault.active(plant.time_s)],
        "planned": [fault.model_dump() for fault in plant.faults if fault.onset_s > plant.time_s],
        "trip_cause": plant.present_trip_cause,
    }


@asynccontextmanager
async def serve_injector(
    plant: "SimulatedPlant", state_dir: Path, on_change: Callable[[str], None]
) -> AsyncIterator[None]:
    """Answer one order on each connection. An empty order only asks. `on_change` hears what was done."""

    def answer(order: dict[str, Any]) -> dict[str, object]:
        try:
            if order:
                on_change(_carry_out(plant, order))
        except ValidationError as error:
            return {"error": first_problem(error)}
        except (InputError, OperationError) as error:
            return {"error": str(error)}
        return _describe(plant)

    async def attend(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with closing(writer), suppress(OSError, ValueError):
            order = json.loads(await reader.readline())
            writer.write(json.dumps(answer(order)).encode() + b"\n")
            await writer.drain()

    state_dir.mkdir(parents=True, exist_ok=True, mode=0o700)
    with closing(await asyncio.start_unix_server(attend, state_dir / SOCKET_NAME)):
        yield
