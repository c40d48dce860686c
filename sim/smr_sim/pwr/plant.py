"""The reference plant: its compiled physics as a simulated plant."""

from collections.abc import Iterable
from dataclasses import replace
from functools import lru_cache
from typing import Self, cast

import numpy as np

from smr_edge.config.graph import GraphConfig
from smr_edge.config.plant import PlantConfig
from smr_edge.config.schema import Band
from smr_edge.core.errors import InputError
from smr_edge.core.frame import Floats
from smr_sim import instruments
from smr_sim.definition import PlantDefinition, load_definition
from smr_sim.faults import FAULT_RECORD, Fault, fault_records
from smr_sim.model import ModelFailure, ParameterValues, WatchdogTimes
from smr_sim.pwr import fuel as hot_rod
from smr_sim.pwr.faults import ACTUATORS, KINDS
from smr_sim.pwr.initial import calibrated_instruments, initial_state
from smr_sim.pwr.physics.core import FUEL_MJ_K
from smr_sim.pwr.physics.labels import LABELS
from smr_sim.pwr.physics.protection import TRIPS
from smr_sim.pwr.physics.state import CHANNELS, RATED_MW, SETPOINTS, STATE
from smr_sim.pwr.physics.stepping import STOPS, run_rows
from smr_sim.simulated import SimulatedPlant

_ROW = 2 * CHANNELS + SETPOINTS + 1  # readings, true values, set points, label
_NO_RAMPS = np.zeros((0, 1 + 2 * SETPOINTS))
_NO_FAULTS = np.zeros(0, FAULT_RECORD)
_LONGEST_STEP_S = 0.1
_AT = {name: STATE.fields[name][1] // 8 for name in STATE.names or () if STATE.fields}
_TIME, _STOP = _AT["time_s"], _AT["stop"]


class OutOfRange(ModelFailure):
    """The physics has left the range in which it means anything."""


@lru_cache(maxsize=64)
def _settled(
    setpoints: tuple[float, ...], seed: int, parameters: tuple[tuple[str, float | str], ...], settle_s: float
) -> np.ndarray:
    """The state at time 0. The caller must copy it."""
    state = initial_state(load_definition().plant, setpoints, seed, dict(parameters))
    steps = round(settle_s / _LONGEST_STEP_S)
    state["time_s"] = -steps * _LONGEST_STEP_S
    run_rows(state, _NO_FAULTS, _NO_FAULTS, _NO_RAMPS, _LONGEST_STEP_S, steps, np.empty((1, _ROW)))
    for name in ("delivered_mwh", "thermal_mwh", "heatup_k_s"):
        state[name] = 0.0
    return state


def _point_names(plant: PlantConfig) -> list[str]:
    return [*plant.channel_index, *plant.setpoint_index]


class Plant(SimulatedPlant):
    """The reference PWR of one seed, settled at an operating point. Seed 0 is the nominal plant."""

    labels = LABELS

    def __init__(
        self,
        initial: str = "full_power",
        seed: int = 0,
        step_s: float = 0.1,
        faults: Iterable[Fault] = (),
        fuel: hot_rod.Fuel | None = None,
        hold_after_s: float | None = None,
        shutdown_after_s: float | None = None,
        graph: GraphConfig | None = None,  # one that defines `initial` anew
        parameters: ParameterValues | None = None,
        definition: PlantDefinition | None = None,  # of a copy of the reference configuration
    ) -> None:
        if not 0.001 <= step_s <= _LONGEST_STEP_S:
            raise InputError(f"the time step must lie in 0.001 to {_LONGEST_STEP_S} s, not {step_s:g}")
        definition = _adapted(definition or load_definition(), graph, hold_after_s, shutdown_after_s)
        values = definition.parameters_for(seed, {**(parameters or {}), **({"fuel": fuel} if fuel else {})})
        setpoints = definition.setpoints_at(initial)
        self._fuel = cast(hot_rod.Fuel, values.get("fuel", "uo2"))
        self._state = _settled(setpoints, seed, tuple(values.items()), definition.model.settle_s).copy()
        table = self._state["instruments"][0]
        table[instruments.GAIN :] = calibrated_instruments(definition.plant, seed)[instruments.GAIN :]
        super().__init__(definition, setpoints, table, step_s)
        self.limits = {"fuel_centre_temp_k": Band(max=hot_rod.MELTING_K[self._fuel])} | self.limits
        # The same memory as plain numbers, which Python reads many times faster than a record's fields.
        self._numbers = self._state.view(np.float64).data
        self._names = _point_names(self.config)
        self._row = np.empty((1, _ROW))
        self._shown = self._row[0, :CHANNELS]
        self._demand, self._demanded = self._state["demand"][0], setpoints
        self._ledger = self._unaccounted()
        self._earlier_trip_code = 0.0
        self.inject(*faults)

    @classmethod
    def build(
        cls, definition: PlantDefinition, initial: str, seed: int, parameters: ParameterValues, step_s: float
    ) -> Self:
        """What `build_plant` calls."""
        return cls(initial, seed, step_s, parameters=parameters, definition=definition)

    def _get(self, name: str) -> float:
        return self._numbers[_AT[name]]

    @property
    def time_s(self) -> float:
        return self._numbers[_TIME]

    def _run(self, step_s: float, steps: int) -> None:
        self._fill(self._row, step_s, steps, _NO_RAMPS)

    def _record(self, table: Floats, step_s: float, steps_a_row: int, ramps: Floats) -> None:
        self._fill(table, step_s, steps_a_row, ramps)
        self._plc.setpoints = tuple(self._demand.tolist())

    def _fill(self, table: Floats, step_s: float, steps_a_row: int, ramps: Floats) -> None:
        if self._plc.setpoints is not self._demanded:
            self._demand[:] = self._demanded = self._plc.setpoints
        if not self._numbers[_STOP]:
            run_rows(self._state, self._own_faults, self._sensor_faults, ramps, step_s, steps_a_row, table)
        if stop := self._numbers[_STOP]:
            cause = STOPS[int(stop) - 1]
            raise OutOfRange(f"at {self.time_s:.1f} s the simulator left its valid range: {cause}")

    def _take_faults(self) -> None:
        self._own_faults = fault_records(self.faults, KINDS, ACTUATORS)

    def _reset_protection(self) -> None:
        self._earlier_trip_code = self._earlier_trip_code or self._get("first_trip")
        for name in ("first_trip", "tripped", "isolated"):
            self._state[name] = 0.0

    @property
    def present_trip_cause(self) -> str | None:
        return TRIPS[int(self._get("first_trip")) - 1] if self._get("first_trip") else None

    def label(self) -> str:
        return LABELS[int(self._row[0, -1])]

    @property
    def delivered(self) -> float:
        """MWh sent to the grid, after the house load."""
        return self._get("delivered_mwh")

    def _unaccounted(self) -> tuple[float, float]:
        """The mass in kg and the energy in kJ that the plant holds, less all that crossed its boundary."""
        numbers, get = self._numbers, self._get
        mass_kg, energy_kj = (sum(numbers[_AT[name] : _AT[name] + 7]) for name in ("node_kg", "node_kj"))
        for drum in ("pressurizer", "tubes"):
            liquid_kg, vapour_kg, drum_kj = numbers[_AT[drum] : _AT[drum] + 3]
            mass_kg, energy_kj = mass_kg + liquid_kg + vapour_kg, energy_kj + drum_kj
        return mass_kg - get("mass_in_kg"), energy_kj + 1e3 * FUEL_MJ_K * get("fuel_c") - get("energy_in_kj")

    def truth(self) -> dict[str, float]:
        """The channels and set points, and the hidden values that docs/plant.md lists."""
        get = self._get
        channels = self._row[0, CHANNELS : 2 * CHANNELS].tolist()
        true = dict(zip(self._names, (*channels, *self._plc.setpoints), strict=True))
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
            "trip_cause": self._earlier_trip_code or get("first_trip"),
            "watchdog": self._plc.watchdog,
            "delivered_energy_mwh": get("delivered_mwh"),
            "thermal_energy_mwh": get("thermal_mwh"),
            "mass_error_kg": mass_kg - self._ledger[0],
            "energy_error_mj": 1e-3 * (energy_kj - self._ledger[1]),
        }


def _adapted(
    definition: PlantDefinition,
    graph: GraphConfig | None,
    hold_after_s: float | None,
    shutdown_after_s: float | None,
) -> PlantDefinition:
    """The definition with these points and watchdog times, and with all the points that the physics has."""
    reference, watchdog = load_definition(), definition.model.watchdog
    if _point_names(definition.plant) != _point_names(reference.plant):
        # A controller may read fewer points than the physics has.
        whole = replace(reference, path=definition.path, model=definition.model)
        definition = whole.with_points_of(definition.graph)
    if hold_after_s or shutdown_after_s:
        watchdog = WatchdogTimes(
            hold_after_s=hold_after_s or watchdog.hold_after_s,
            shutdown_after_s=shutdown_after_s or watchdog.shutdown_after_s,
        )
        definition = replace(definition, model=definition.model.model_copy(update={"watchdog": watchdog}))
    return definition.with_points_of(graph)
