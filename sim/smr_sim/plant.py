"""The reference plant as an object: advance it, read it, command it, break it."""

import math
from collections.abc import Iterable
from functools import lru_cache

import numpy as np

from smr_edge.config.graph import GraphConfig
from smr_edge.core.errors import InputError, OperationError
from smr_edge.core.frame import Command, Frame, Handshake, Quality
from smr_sim.faults import ACTUATOR_FAULTS, ACTUATORS, KINDS, SENSOR_FAULTS, Fault
from smr_sim.pwr import fuel as hot_rod
from smr_sim.pwr.initial import initial_state
from smr_sim.pwr.physics.core import FUEL_MJ_K
from smr_sim.pwr.physics.labels import LABELS
from smr_sim.pwr.physics.protection import ARMED, DISARMED, TRIPS, WATCHDOG
from smr_sim.pwr.physics.state import CHANNELS, FAULT, RATED_MW, STATE
from smr_sim.pwr.physics.stepping import STOPS, run_rows
from smr_sim.pwr.reference import reference_plant, setpoints_at

ROW = 2 * CHANNELS + 6  # readings, true values, set points, label
_NO_RAMPS = np.zeros((0, 11))
_NO_FAULTS = np.zeros(0, FAULT)
_SETTLE_S = 1500
_LONGEST_STEP_S = 0.1
_AT = {name: STATE.fields[name][1] // 8 for name in STATE.names or () if STATE.fields}
_BAD = np.uint8(Quality.BAD)


class OutOfRange(OperationError):
    """The physics has left the range in which it means anything."""


@lru_cache(maxsize=64)
def _settled(setpoints: tuple[float, ...], seed: int, fuel: hot_rod.Fuel) -> np.ndarray:
    state = initial_state(reference_plant(), setpoints, seed, fuel)
    state["time_s"] = -_SETTLE_S
    run_rows(state, _NO_FAULTS, _NO_RAMPS, _LONGEST_STEP_S, 10 * _SETTLE_S, np.empty((1, ROW)))
    for name in ("delivered_mwh", "thermal_mwh", "heatup_k_s"):
        state[name] = 0.0
    return state


class Plant:
    def __init__(
        self,
        initial: str = "full_power",
        seed: int = 0,
        step_s: float = 0.1,
        faults: Iterable[Fault] = (),
        fuel: hot_rod.Fuel = "uo2",
        hold_after_s: float = 10.0,
        shutdown_after_s: float = 600.0,
        graph: GraphConfig | None = None,  # one that defines `initial` anew
    ) -> None:
        if not 0.001 <= step_s <= _LONGEST_STEP_S:
            raise InputError(f"the time step must lie in 0.001 to {_LONGEST_STEP_S} s, not {step_s:g}")
        self.config = reference_plant()
        self._step_s, self._fuel = step_s, fuel
        self._state = _settled(setpoints_at(initial, graph), seed, fuel).copy()
        # The same memory as plain numbers, which Python reads many times faster than a record's fields.
        self._numbers = self._state.view(np.float64).data
        self._set("hold_after_s", hold_after_s)
        self._set("shutdown_after_s", shutdown_after_s)
        self._ranges = [(point.low, point.high, point.discrete) for point in self.config.setpoints]
        self._names = [point.name for point in (*self.config.channels, *self.config.setpoints)]
        self._controller_id = self._heartbeat = 0
        self._row = np.empty((1, ROW))
        self._ledger = self._unaccounted()
        self._earlier_trip = 0.0  # the code of the run's first trip, once that has been reset
        self.faults: list[Fault] = []
        self._install(list(faults))

    def _get(self, name: str) -> float:
        return self._numbers[_AT[name]]

    def _set(self, name: str, value: float) -> None:
        self._numbers[_AT[name]] = float(value)  # type: ignore[call-overload]

    @property
    def time_s(self) -> float:
        return self._numbers[_AT["time_s"]]

    def advance(self, duration_s: float) -> None:
        steps = math.ceil(duration_s / self._step_s - 1e-6)
        step_s = duration_s / steps if steps else self._step_s
        if self._get("stop") or not run_rows(self._state, self._faults, _NO_RAMPS, step_s, steps, self._row):
            raise self._out_of_range()

    def record(self, rows: int, period_s: float, ramps: np.ndarray = _NO_RAMPS) -> np.ndarray:
        """Run at compiled speed. A ramp is its start time, five goals and five rates."""
        steps, table = math.ceil(period_s / self._step_s - 1e-6), np.empty((rows, ROW))
        if (
            self._get("stop")
            or run_rows(self._state, self._faults, ramps, period_s / steps, steps, table) < rows
        ):
            raise self._out_of_range()
        self.advance(0.0)
        return table

    def _out_of_range(self) -> OutOfRange:
        cause = STOPS[int(self._get("stop")) - 1]
        return OutOfRange(f"at {self.time_s:.1f} s the simulator left its valid range: {cause}")

    def frame(self) -> Frame:
        values = self._row[0, :CHANNELS].copy()
        remote = self._get("remote") > 0
        handshake = Handshake(self.config.identity, remote, self._controller_id, self._heartbeat)
        quality = np.isnan(values) * _BAD if self.faults else np.zeros(CHANNELS, np.uint8)
        return Frame(self.time_s, values, quality, self._demands(), handshake)

    def _demands(self) -> tuple[float, ...]:
        return tuple(self._numbers[_AT["demand"] : _AT["demand"] + len(self._ranges)])

    def apply(self, command: Command) -> None:
        """Set points count only in remote, and only while a heartbeat that was armed still beats."""
        if command.controller_id == 0:
            self._set("watchdog", DISARMED)
        elif (command.controller_id, command.heartbeat) != (self._controller_id, self._heartbeat):
            self._set("watchdog", ARMED)
            self._set("last_beat_s", self.time_s)
        self._controller_id, self._heartbeat = command.controller_id, command.heartbeat
        if (
            command.setpoints in (None, self._demands())
            or not self._get("remote")
            or self._get("watchdog") > ARMED
        ):
            return
        for index, (value, (low, high, discrete)) in enumerate(
            zip(command.setpoints or (), self._ranges, strict=True)
        ):
            if low <= value <= high and not (discrete and value % 1):
                self._numbers[_AT["demand"] + index] = float(value)  # type: ignore[call-overload]

    def set_remote(self, remote: bool) -> None:
        self._set("remote", remote)
        self._set("last_beat_s", self.time_s)

    def reset_trip(self) -> None:
        """The reset at the plant. The reactor stays shut down until it is asked to start."""
        if self._get("tripped"):
            self._earlier_trip = self._first_trip
            self._set("first_trip", 0)
            self._set("tripped", 0)
            self._set("isolated", 0)
            self._state["demand"][0, [0, 3, 4]] = 0.0

    def inject(self, fault: Fault) -> None:
        self._install([*self.faults, fault])

    def clear(self, kind: str | None = None) -> None:
        if kind in (None, "sensor_stuck"):
            self._state["stuck_at"] = math.nan
        self._install([fault for fault in self.faults if kind not in (None, fault.kind)])

    def remove(self, fault: Fault) -> None:
        """End one of `faults`, or cancel it if it has not begun, and leave the others as they are."""
        if fault.kind == "sensor_stuck" and fault.target and fault.active(self.time_s):
            self._state["stuck_at"][0, self.config.channel_index[fault.target]] = math.nan
        others = list(self.faults)
        others.remove(fault)
        self._install(others)

    def _install(self, faults: list[Fault]) -> None:
        self._faults = np.array([self._coded(fault) for fault in faults], FAULT)
        self.faults = faults
        self.advance(0.0)

    def _coded(self, fault: Fault) -> tuple[float, ...]:
        target = ACTUATORS.index(fault.target) if fault.kind in ACTUATOR_FAULTS else 0
        if fault.kind in SENSOR_FAULTS:
            if fault.target not in self.config.channel_index:
                raise InputError(f"{fault.kind}: there is no channel named {fault.target!r}")
            target = self.config.channel_index[fault.target]
        return KINDS.index(fault.kind), target, fault.onset_s, fault.end_s, fault.ramp_s, fault.severity

    @property
    def _first_trip(self) -> float:
        return self._earlier_trip or self._get("first_trip")

    @property
    def trip_cause(self) -> str | None:
        """The first one of this run."""
        return TRIPS[int(self._first_trip) - 1] if self._first_trip else None

    @property
    def present_trip_cause(self) -> str | None:
        """What brought about the trip that stands now. None once that has been reset."""
        return TRIPS[int(self._get("first_trip")) - 1] if self._get("first_trip") else None

    @property
    def watchdog(self) -> str:
        return WATCHDOG[int(self._get("watchdog"))]

    def label(self) -> str:
        return LABELS[int(self._row[0, -1])]

    def _unaccounted(self) -> tuple[float, float]:
        """The mass in kg and the energy in kJ that the plant holds, less all that crossed its boundary."""
        numbers, get = self._numbers, self._get
        mass_kg, energy_kj = (sum(numbers[_AT[name] : _AT[name] + 7]) for name in ("node_kg", "node_kj"))
        for drum in ("pressurizer", "tubes"):
            liquid_kg, vapour_kg, drum_kj = numbers[_AT[drum] : _AT[drum] + 3]
            mass_kg, energy_kj = mass_kg + liquid_kg + vapour_kg, energy_kj + drum_kj
        return mass_kg - get("mass_in_kg"), energy_kj + 1e3 * FUEL_MJ_K * get("fuel_c") - get("energy_in_kj")

    def truth(self) -> dict[str, float]:
        get = self._get
        true = dict(
            zip(self._names, (*self._row[0, CHANNELS : 2 * CHANNELS].tolist(), *self._demands()), strict=True)
        )
        linear_kw_m = hot_rod.PEAK_KW_M * get("peaking") * max(get("to_coolant_mw"), 0.0) / RATED_MW
        clad_k, surface_k = hot_rod.surface_temps_k(
            true["average_temp_c"], true["pressurizer_temp_c"], linear_kw_m
        )
        mass_kg, energy_kj = self._unaccounted()
        return true | {
            "thermal_power_mw": get("thermal_mw"),
            "decay_heat_mw": get("decay_mw"),
            "reactivity_pcm": get("reactivity_pcm"),
            "xenon_pcm": get("xenon_pcm"),
            "peak_linear_heat_kw_m": linear_kw_m,
            "fuel_centre_temp_k": hot_rod.centre_temp_k(
                self._fuel, surface_k, linear_kw_m, get("conductivity_scale")
            ),
            "fuel_average_temp_k": get("fuel_c") + 273.15,
            "clad_surface_temp_k": clad_k,
            "subcooling_k": true["pressurizer_temp_c"] - true["hot_leg_temp_c"],
            "heatup_rate_k_h": 3600 * get("heatup_k_s"),
            "leak_flow_kg_s": get("leak_kg_s") + get("rupture_kg_s"),
            "tripped": get("tripped"),
            "trip_cause": self._first_trip,
            "watchdog": get("watchdog"),
            "delivered_energy_mwh": get("delivered_mwh"),
            "thermal_energy_mwh": get("thermal_mwh"),
            "mass_error_kg": mass_kg - self._ledger[0],
            "energy_error_mj": 1e-3 * (energy_kj - self._ledger[1]),
        }
