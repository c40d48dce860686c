"""A 400 kW heat-pipe microreactor as a plant model. It uses nothing of smr-edge. The figures are invented."""

import math

AIR_KJ_KG_K = 1.05
PIPES_K_KW = 0.15  # from the core block to the condensers, with healthy wicks
TRIP_C = 850.0


def lag(value, goal, seconds, time_constant_s):
    return goal + (value - goal) * math.exp(-seconds / time_constant_s)


class Reactor:
    """Drums hold the power. Heat pipes carry it from the core to the air of an open Brayton cycle.

    It starts at full load. The drums follow in 20 s, the blower in 10 s, and the temperatures in 8 to 25
    minutes, by the air flow.
    """

    def __init__(self, core_kj_k=300.0, exchanger_kw_k=2.0, inlet_c=200.0):
        self.core_kj_k, self.exchanger_kw_k, self.inlet_c = core_kj_k, exchanger_kw_k, inlet_c
        self.power_kw, self.air_kg_s, self.electric_kw = 400.0, 1.0, 89.6
        self.condenser_c = inlet_c + self.power_kw / self.cooling_kw_k(fouling=0)
        self.core_c = self.condenser_c + PIPES_K_KW * self.power_kw
        self.tripped = False

    def cooling_kw_k(self, fouling):
        stream_kw_k = AIR_KJ_KG_K * self.air_kg_s
        return stream_kw_k * (1 - math.exp(-self.exchanger_kw_k * (1 - 0.4 * fouling) / stream_kw_k))

    def step(self, seconds, inputs):
        self.tripped = self.core_c > TRIP_C or (self.tripped and not inputs["reset"])
        loaded = inputs["generator_on"] > 0 and not self.tripped
        if self.tripped:
            self.power_kw = lag(self.power_kw, 0.0, seconds, 2.0)
        elif not inputs["stuck:drums"]:
            self.power_kw = lag(self.power_kw, inputs["power_demand"], seconds, 20.0)
        if not inputs["stuck:blower"]:
            air_kg_s = inputs["air_demand"] * (1 - 0.8 * inputs["loss_of_air"])
            self.air_kg_s = lag(self.air_kg_s, air_kg_s, seconds, 10.0)

        piped_kw = (self.core_c - self.condenser_c) * (1 - 0.9 * inputs["dryout"]) / PIPES_K_KW
        cooled_kw = self.cooling_kw_k(inputs["fouling"]) * (self.condenser_c - self.inlet_c)
        self.core_c += seconds * (self.power_kw - piped_kw) / self.core_kj_k
        self.condenser_c += seconds * (piped_kw - cooled_kw) / 100.0
        self.electric_kw = lag(self.electric_kw, loaded * 0.28 * max(0.0, cooled_kw - 80), seconds, 5.0)
        return {
            "breaker": float(loaded),
            "tripped": float(self.tripped),
            "power": self.power_kw,
            "drum_angle": 60 + 0.09 * self.core_c + 0.02 * self.power_kw,
            "core_temp": self.core_c,
            "evaporator_temp": self.condenser_c + 0.025 * piped_kw,
            "condenser_temp": self.condenser_c,
            "outlet_temp": self.inlet_c + cooled_kw / (AIR_KJ_KG_K * self.air_kg_s),
            "air_flow": self.air_kg_s,
            "electric_power": self.electric_kw,
            "inlet_temp": self.inlet_c,
            "pressure_drop": 0.5 + 6 * self.air_kg_s**2,
            "hot_spot_temp": self.core_c + 0.09 * self.power_kw,  # hidden: no instrument shows it
        }
