"""Real FMUs, built here, as plant models: FMI 3 from support/tank_slave.py, and FMI 2 from the example."""

import runpy
import sys
import tempfile
import zipfile
from pathlib import Path

import pytest
import yaml

from smr_edge.config.controller import load_config
from smr_edge.core.errors import InputError
from smr_sim.building import build_plant
from smr_sim.definition import load_definition
from smr_sim.faults import Fault
from smr_sim.fmu import description
from smr_sim.fmu.model import FmuModel
from smr_sim.isolation import IsolatedModel
from smr_sim.model import ModelFailure
from support import tank_slave

EXAMPLES = Path(__file__).parents[3] / "examples"


def channel(name, unit, offset):
    return {"name": name, "unit": unit, "low": -1000, "high": 1000, "address": {"offset": offset}}


@pytest.fixture
def tank(tank_fmu, tmp_path):
    """Writes a configuration for the tank, in units and names of its own, and gives its definition."""

    def define(fmu=tank_fmu, temperature_unit="degC", variables=(), **keys):
        plant = {
            "name": "Tank",
            "identity": 7,
            "devices": {"plc": {"url": "modbus://127.0.0.1:5020"}},
            "channels": [channel("temperature", temperature_unit, 0), channel("flow", "1", 2)],
            "setpoints": [
                channel(*each) | {"rate_per_s": 1} for each in (("heat", "kW", 4), ("valve", "1", 6))
            ],
        }
        graph = {"nodes": {"warm": {"setpoints": {"heat": 3, "valve": 5}, "arrive": {"flow": {"min": 40}}}}}
        names = {"temperature": "tank.T", "flow": "flows[2]", "valve": "valves[2]"} | dict(variables)
        model = {"fmu": str(fmu), "step_s": 1, "starts_at": "warm", "variables": names} | keys
        (tmp_path / "controller.yaml").write_text(yaml.dump({"plant": plant, "graph": graph, "period_s": 1}))
        (tmp_path / "model.yaml").write_text(yaml.dump(model))
        return load_definition(tmp_path)

    return define


def repacked(fmu, path, rename=("", ""), edit=("", "")):
    """A copy of an FMU with a part of its members' names, or of its description, replaced."""
    with zipfile.ZipFile(fmu) as source, zipfile.ZipFile(path, "w") as copy:
        for name in source.namelist():
            content = source.read(name)
            if name == "modelDescription.xml":
                assert edit[0] in content.decode()
                content = content.decode().replace(*edit)
            copy.writestr(name.replace(*rename), content)
    return path


def test_names_units_arrays_and_parameters_pass_both_ways(tank):
    parameters = {"capacity": 500, "fluid": {"choices": ["oil"]}}
    definition = tank(variables={"at_start": "first_heat"}, parameters=parameters)
    model = FmuModel(definition, definition.parameters_for(0, {}))
    model.step(0.5, {"heat": 3, "valve": 5})
    outputs = model.step(0.25, {"heat": 4, "valve": 7})
    model.close()
    assert outputs["temperature"] == pytest.approx(26.85 + (0.5 * 3000 + 0.25 * 4000) / 500)
    assert [outputs[name] for name in ("flows[1]", "flow", "flows[3]")] == [10, 70, 30]
    assert (outputs["steps"], outputs["is_oil"], outputs["at_start"]) == (2, 1, 3000)


def test_a_difference_of_temperatures_is_converted_without_an_offset(tank, tank_fmu, tmp_path):
    fmu = repacked(tank_fmu, tmp_path / "rise.fmu", edit=('unit="K"', 'unit="K" relativeQuantity="true"'))
    assert build_plant(tank(fmu, "degF")).truth()["temperature"] == pytest.approx(303 * 1.8)


def test_an_fmu_that_needs_even_steps_gets_them(tank, tank_fmu, tmp_path):
    edit = ('VariableCommunicationStepSize="true"', 'VariableCommunicationStepSize="false"')
    definition = tank(repacked(tank_fmu, tmp_path / "even.fmu", edit=edit), variables={"last": "last_step"})
    model = FmuModel(definition, {})
    outputs = [model.step(0.1, {"heat": 3, "valve": 5}) for _ in range(30)]
    model.close()
    assert [each["steps"] for each in outputs] == [(index + 1) // 10 for index in range(30)]
    assert outputs[-1]["last"] == 1


@pytest.mark.parametrize(
    ("fails", "message"),
    [
        (tank_slave.RAISES, "at plant time 5 s, the FMU's fmi3DoStep failed.*the tank boiled dry"),
        (tank_slave.GIVES_NAN, "at plant time 5 s, the model gave nan for temperature"),
        (tank_slave.ENDS, "at plant time 5 s, the FMU ended the simulation"),
    ],
)
def test_a_failure_names_its_cause_and_the_plant_time_and_leaves_no_files(
    tank, tmp_path, monkeypatch, fails, message
):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    plant = build_plant(tank(parameters={"fails": fails}))
    assert list(tmp_path.glob("smr-fmu-*"))
    with pytest.raises(ModelFailure, match=f"Tank.fmu: {message}"):
        plant.advance(10)
    plant.close()
    assert not list(tmp_path.glob("smr-fmu-*"))


@pytest.mark.parametrize(
    ("fails", "message"), [(tank_slave.HANGS, "hung"), (tank_slave.CRASHES, "ended its process with signal")]
)
def test_an_fmu_that_hangs_or_crashes_ends_only_its_own_process(tank, fails, message):
    model = IsolatedModel(tank(parameters={"fails": fails}), {"fails": fails})
    for _ in range(6):
        model.step(1, {"heat": 3, "valve": 5})
    if fails == tank_slave.HANGS:
        model._timeout_s = 0.2  # only now, so that a slow start cannot count as the hang
    with pytest.raises(ModelFailure, match=message):
        model.step(1, {"heat": 3, "valve": 5})
    model.close()


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        (
            {"variables": {"temperature": "tank.t"}},
            r"line 6, variables.temperature: Tank.fmu has no variable 'tank.t' \(it has 'tank.T'\)",
        ),
        ({"faults": {"leak": {}, "fire": {}}}, "has no variable 'fire', nor 'leak'"),
        ({"variables": {"valve": "capacity"}}, "'capacity' must be an input or a tunable parameter"),
        ({"variables": {"valve": "heat"}}, "'heat' would be set by both heat and valve"),
        ({"variables": {"flow": "fluid"}}, "'fluid' is text"),
        ({"temperature_unit": "bar"}, "'tank.T' is in K, which cannot be converted to bar"),
        ({"parameters": {"steps": 1}}, "'steps' cannot be a parameter"),
        ({"parameters": {"fluid": 1}}, "'fluid' is of the type String, and cannot be 1"),
    ],
)
def test_a_variable_that_does_not_fit_is_refused(tank, keys, message):
    with pytest.raises(InputError, match=f"model.yaml.*{message}"):
        build_plant(tank(**keys))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (
            {"rename": ("-linux", "-darwin")},
            "is built for x86_64-darwin, x86_64-windows, but this machine is",
        ),
        ({"rename": ("Tank.so", "Other.so")}, "lacks its binary"),
        ({"rename": ("modelDescription", "tank/modelDescription")}, "has no modelDescription.xml at its top"),
        ({"edit": ("<CoSimulation", "<ModelExchange")}, "export it for co-simulation"),
        ({"edit": ("</ModelVariables>", "")}, "modelDescription.xml cannot be read"),
        ({"edit": ('<Dimension start="3"', '<Dimension start="3000000"')}, "over 1,000,000 values"),
    ],
)
def test_an_fmu_that_cannot_run_here_is_refused(tank, tank_fmu, tmp_path, changes, message):
    with pytest.raises(InputError, match=f"bad.fmu: .*{message}"):
        build_plant(tank(repacked(tank_fmu, tmp_path / "bad.fmu", **changes)))


def test_a_binary_that_does_not_load_is_refused_and_the_working_folder_stays(tank, tank_fmu, tmp_path):
    fmu = repacked(tank_fmu, tmp_path / "bad.fmu", rename=("Tank.so", "Other.so"))
    with zipfile.ZipFile(fmu, "a") as archive:
        archive.writestr("binaries/x86_64-linux/Tank.so", "not a library")
    before = Path.cwd()
    with pytest.raises(InputError, match=r"bad\.fmu: cannot be loaded"):
        build_plant(tank(fmu))
    assert Path.cwd() == before


def test_other_files_and_too_large_ones_are_refused(tank_fmu, tmp_path, monkeypatch):
    with pytest.raises(InputError, match="No such file"):
        description.read_fmu(tmp_path / "none.fmu")
    with pytest.raises(InputError, match="is not an FMU"):
        description.read_fmu(Path(__file__))
    monkeypatch.setattr(description, "MOST_UNPACKED_BYTES", 1000)
    with pytest.raises(InputError, match="too large"):
        description.read_fmu(tank_fmu)


def test_a_draft_has_the_fmu_s_variables_and_runs_as_it_is(tank_fmu, tmp_path, smr):
    assert "Channels: 6. Set points: 5. Parameters: 2." in smr("init", tmp_path, "--fmu", tank_fmu).out
    plant = load_config(tmp_path).plant
    temperature, heat, pump = plant.channels[0], plant.setpoints[0], plant.setpoints[-1]
    assert (temperature.name, temperature.unit, temperature.low, temperature.high) == ("tank_T", "K", 0, 600)
    assert (heat.unit, heat.high, heat.description) == ("W", 4000, 'Heater: "on" # {x} second line')
    assert (pump.discrete, pump.low, pump.high) == (True, 0, 1)
    marked = [
        line for line in (tmp_path / "plant.yaml").read_text().splitlines() if line.endswith("# guessed")
    ]
    assert len(marked) == 9  # all but the two Boolean points
    simulated = build_plant(load_definition(tmp_path), parameters={"capacity": 2000})
    simulated.advance(9)
    assert (simulated.truth()["tank_T"], simulated.truth()["flows_3"]) == (310, 30)


def test_a_draft_from_an_unusable_fmu_writes_nothing(tmp_path, smr):
    assert smr("init", tmp_path / "plant", "--fmu", __file__).status == 2
    assert not (tmp_path / "plant").exists()


def test_the_heat_pipe_fmu_gives_the_numbers_of_its_class(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    runpy.run_path(str(EXAMPLES / "heat_pipe_fmu" / "build.py"))["build"](tmp_path / "fmu")
    faults = [Fault(kind="dryout", onset_s=20), Fault(kind="stuck", target="blower", onset_s=5)]
    truths = []
    for folder in (EXAMPLES / "heat_pipe", tmp_path / "fmu"):
        plant = build_plant(load_definition(folder), "half_load", seed=3, faults=faults)
        before = plant.truth()
        plant.advance(200)
        truths.append(plant.truth())
        plant.close()
    assert truths[0] == truths[1] and truths[1]["hot_spot_temp"] > before["hot_spot_temp"] + 20

    with pytest.raises(ModelFailure, match=r"did not start.*division by zero"):
        build_plant(load_definition(tmp_path / "fmu"), parameters={"core_kj_k": 0})
