"""The Tennessee Eastman process and Ricker's control loops, both from tep-studio, as a plant model."""

from dataclasses import replace

from tep_studio import TEP_SCHEMA, RickerMultiLoopController, TennesseeEastmanProcess

STEP_S = 1.8  # of the loops; tep-studio counts in hours
NAMES = [*TEP_SCHEMA.names("measurements"), *TEP_SCHEMA.names("manipulated_variables")]


class Process:
    def __init__(self, seed=1234, variation=0.03):
        self.plant, self.loops = TennesseeEastmanProcess(), RickerMultiLoopController()
        # The flags turn its own noise off, as the lab adds that, and let disturbances act in part.
        self.measured, _ = self.plant.reset(seed=2 * int(seed) + 1, ms_flag=0xF0)
        self.loops.reset(self.measured)
        self.valves, self.tripped, self.due_s = self.plant.state[38:], False, 0.0
        self.least = {f"idv_{number:02}": variation * (8 <= number <= 12) for number in range(1, 29)}

    def step(self, seconds, inputs):
        demands = {"production_rate": inputs["rate_demand"], "reactor_pressure": inputs["pressure_demand"]}
        self.loops.setpoints = replace(self.loops.setpoints, **demands)
        severities = [max(inputs[name], least) for name, least in self.least.items()]
        running = inputs["run_demand"] > 0 and not self.tripped
        steps, self.due_s = divmod(self.due_s + seconds * running + 1e-9, STEP_S)
        for _ in range(int(steps)):
            self.valves, _ = self.loops.compute_action(self.measured, time=self.plant.time)
            result = self.plant.advance(self.valves, control_interval=STEP_S / 3600, disturbances=severities)
            self.measured, self.tripped = result.measurements, result.shutdown_status["terminated"]
        values = dict(zip(NAMES, [*self.measured.tolist(), *self.valves.tolist()], strict=True))
        stopped_flows = {} if running else {name: 0.0 for name in NAMES if name.endswith("flow")}
        return values | stopped_flows | {"running": float(running), "tripped": float(self.tripped)}
