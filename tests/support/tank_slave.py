"""A heated tank as an FMI 3 FMU, with units, arrays, several types and ways to fail."""

import math
import os
import signal
import time

from pythonfmu3 import (
    Boolean,
    Dimension,
    Float64,
    Fmi3Causality,
    Fmi3Slave,
    Fmi3StepResult,
    Fmi3Variability,
    Int32,
    String,
)

RAISES, GIVES_NAN, ENDS, HANGS, CRASHES = range(1, 6)
INPUT, OUTPUT = {"causality": Fmi3Causality.input}, {"causality": Fmi3Causality.output}
FIXED = {"causality": Fmi3Causality.parameter, "variability": Fmi3Variability.fixed}
DISCRETE = {"variability": Fmi3Variability.discrete}


class Tank(Fmi3Slave):
    def __init__(self, **options):
        super().__init__(**options)
        self.time, self.heat, self.temperature, self.capacity = 0.0, 2000.0, 300.0, 1000.0
        self.valves, self.pump, self.steps, self.fails, self.fluid = [1.0, 2.0, 3.0], True, 0, 0, "water"
        self.first_heat = self.last_step = 0.0
        three = [Dimension(start="3")]
        for variable in (
            Float64("time", causality=Fmi3Causality.independent),
            Float64("heat", unit="W", description='Heater: "on" # {x}\nsecond line', **INPUT),
            Float64("valves", dimensions=three, getter=lambda: self.valves, setter=self.set_valves, **INPUT),
            Boolean("pump", **INPUT, **DISCRETE),
            Float64("tank.T", unit="K", getter=lambda: self.temperature, **OUTPUT),
            Float64(
                "flows", dimensions=three, getter=lambda: [10 * v * self.pump for v in self.valves], **OUTPUT
            ),
            Int32("steps", **OUTPUT, **DISCRETE),
            Boolean("is_oil", getter=lambda: self.fluid == "oil", **OUTPUT, **DISCRETE),
            Float64("first_heat", causality=Fmi3Causality.local),
            Float64("last_step", causality=Fmi3Causality.local),
            Float64("capacity", **FIXED),
            Int32("fails", **FIXED),
            String("fluid", **FIXED),
        ):
            self.register_variable(variable)

    def to_xml(self, *arguments):
        root = super().to_xml(*arguments)
        root.find("CoSimulation").set(
            "canHandleVariableCommunicationStepSize", "true"
        )  # pythonfmu3 never does
        return root

    def set_valves(self, values):
        self.valves = list(values)

    def exit_initialization_mode(self):
        self.first_heat = self.heat

    def do_step(self, current_time, step_size):
        self.steps, self.last_step = self.steps + 1, step_size
        self.temperature += step_size * self.heat / self.capacity
        failure = self.fails if current_time >= 6 else None
        if failure == RAISES:
            raise ArithmeticError("the tank boiled dry")
        if failure == GIVES_NAN:
            self.temperature = math.nan
        if failure == HANGS:
            time.sleep(600)
        if failure == CRASHES:
            os.kill(os.getpid(), signal.SIGKILL)
        return Fmi3StepResult(terminateSimulation=failure == ENDS)
