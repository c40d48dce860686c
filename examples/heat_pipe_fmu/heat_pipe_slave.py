"""The heat-pipe microreactor behind the FMI 2 interface. build.py packs it into an FMU."""

from xml.etree.ElementTree import Element

from pythonfmu import DefaultExperiment, Fmi2Causality, Fmi2Slave, Fmi2Variability, Real
from reactor import Reactor

PARAMETERS = {"core_kj_k": 300.0, "exchanger_kw_k": 2.0, "inlet_c": 200.0}
SETPOINTS = {"power_demand": 400.0, "air_demand": 1.0, "generator_on": 1.0}
FAULTS = ("dryout", "loss_of_air", "fouling", "stuck:drums", "stuck:blower", "reset")
UNITS = {
    "kW": ("power", "electric_power", "power_demand"),
    "kg/s": ("air_flow", "air_demand"),
    "degC": ("core_temp", "evaporator_temp", "condenser_temp", "outlet_temp", "inlet_temp", "hot_spot_temp"),
    "deg": ("drum_angle",),
    "kPa": ("pressure_drop",),
}


class HeatPipe(Fmi2Slave):
    description = "A 400 kW heat-pipe microreactor"
    default_experiment = DefaultExperiment(step_size=1.0)

    def __init__(self, **options):
        super().__init__(**options)
        self.parameters, self.inputs = dict(PARAMETERS), SETPOINTS | dict.fromkeys(FAULTS, 0.0)
        self.outputs = {}
        self.exit_initialization_mode()
        self.offer(self.parameters, causality=Fmi2Causality.parameter, variability=Fmi2Variability.fixed)
        self.offer(self.inputs, causality=Fmi2Causality.input)
        self.offer(self.outputs, causality=Fmi2Causality.output)

    def offer(self, values, **attributes):
        """Make each entry of `values` a variable of the FMU, whose names may have no colon."""
        for name in values:
            variable = Real(name.replace(":", "."), **attributes)
            variable.getter = lambda name=name: values[name]
            variable.setter = lambda value, name=name: values.update({name: value})
            self.register_variable(variable)

    def exit_initialization_mode(self):
        self.reactor = Reactor(**self.parameters)
        self.do_step(0.0, 0.0)

    def do_step(self, current_time, step_size):
        self.outputs.update(self.reactor.step(step_size, self.inputs))
        return True

    def to_xml(self, *arguments):
        """Add the units, for which pythonfmu has no option."""
        root, definitions = super().to_xml(*arguments), Element("UnitDefinitions")
        for unit, names in UNITS.items():
            definitions.append(Element("Unit", name=unit))
            for name in names:
                root.find(f"ModelVariables/*[@name='{name}']/Real").set("unit", unit)
        root.insert(1, definitions)
        return root
