import pytest
import yaml

from smr_edge.config.loading import load_yaml
from smr_edge.config.plant import PlantConfig, with_url
from smr_edge.core.errors import InputError
from support.devices import DEMAND, channel, plant_content

MODBUS, OPCUA = "modbus://127.0.0.1:5020", "opc.tcp://127.0.0.1:4840"
POWER = [channel("power", offset=0)]
V2 = {"version": 2}
SECURITY = {"server_certificate": "plc.der"}


def load(folder, content):
    path = folder / "plant.yaml"
    path.write_text(yaml.safe_dump(content, sort_keys=False))
    return load_yaml(path, PlantConfig)


def writing(address, **devices):
    content = plant_content(MODBUS, POWER, True) | {"setpoints": [DEMAND | {"address": address}]}
    return content | {"devices": content["devices"] | devices}


def on_node(**address):
    return plant_content(OPCUA, [channel("a", node="a", **address)], namespace="urn:x")


def on_line(**second):
    content = plant_content("modbus-rtu:///dev/ttyS9", POWER)
    return content | {"devices": content["devices"] | {"other": {"url": "modbus-rtu:///dev/ttyS9"} | second}}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (plant_content("http://plc", POWER), "devices.plc.url: 'http://plc' is not opc.tcp"),
        (plant_content("modbus://plc:99999", POWER), "is not opc.tcp"),
        (plant_content("opc.tcp://me:secret@plc", POWER), "may not hold credentials"),
        (plant_content(OPCUA, POWER, namespace="urn:x"), "channel power needs a node"),
        (plant_content(OPCUA, [channel("a", node="a")]), "needs a namespace URI"),
        (plant_content(OPCUA, [channel("a", node="ns=2;s=a")]), "channels.0.address.node: a namespace index"),
        (plant_content(OPCUA, [channel("a", node="i=x")]), "not a node id"),
        (plant_content(MODBUS, [channel("a", node="a")]), "channel a needs an offset"),
        (plant_content(MODBUS, [channel("a", offset=65535)]), "runs past the last register"),
        (plant_content(MODBUS, [channel("a", offset=0, device="io")]), "no device is named io"),
        (plant_content(MODBUS, [channel("a", offset=0, table="coil", type="float32")]), "one bit cannot"),
        (plant_content(MODBUS, [channel("a", "MPa", offset=0, unit="degC")]), "cannot convert degC to MPa"),
        (plant_content(MODBUS, [*POWER, channel("b", offset=1)]), "channel b and channel power overlap"),
        (plant_content(MODBUS, POWER, max_read_registers=1), "longer than its device's longest request"),
        (plant_content(MODBUS, POWER, security=SECURITY), "Modbus has none"),
        (plant_content(OPCUA, POWER, security=SECURITY | {"password": "secret"}), "password: unknown key"),
        (plant_content(OPCUA, POWER, security={}), "server_certificate: Field required"),
        (writing({"table": "input", "offset": 4}), "setpoint demand is written"),
        (writing({"offset": 113}), "overlap"),
        (writing({"offset": 112}), "overlap"),
        (writing({"offset": 4, "type": "int16", "scale": 0.001}), "demand: 100 does not fit its int16"),
        (writing({"device": "drive", "offset": 4}, drive={"url": MODBUS}), "needs an identity point"),
        (on_node(order="CDAB"), "Modbus key order but no offset"),
        (on_node(table="input"), "Modbus key table but no offset"),
        (on_node(member="Motor..Speed"), "is not a member such as"),
        (on_node() | {"setpoints": [DEMAND | {"address": {"node": "b", "bit": 1}}]}, "not a bit or a member"),
        (on_node() | {"setpoints": [DEMAND | {"address": {"node": "b", "member": "x"}}]}, "not a bit or a"),
        (plant_content(MODBUS, [channel("a", offset=0, index=1)]), "there is no node"),
        (plant_content(MODBUS, [channel("a", offset=0, bit=16)]), "bits 0 to 15"),
        (plant_content(MODBUS, POWER, life_counter={"offset": 9, "unit": "ms"}), "no unit to convert ms"),
        (plant_content(MODBUS, POWER, True, single_writes=True), "must fit one register"),
        (plant_content(MODBUS, [channel("a", offset=0, table="coil", order="CDAB")]) | V2, "has no order"),
        (on_line(unit_id=2, own_connection=True), "own_connection is for TCP"),
        (on_line(unit_id=2, baud=9600), "share /dev/ttyS9"),
    ],
)
def test_a_mistake_is_named(tmp_path, content, cause):
    with pytest.raises(InputError, match=cause) as raised:
        load(tmp_path, content)
    assert "plant.yaml" in str(raised.value) and "secret" not in str(raised.value)


def test_a_channel_may_watch_a_set_point_and_bits_may_share_a_register(tmp_path):
    channels = [channel("echo", offset=110), channel("a", offset=0, bit=0), channel("b", offset=0, bit=1)]
    assert len(load(tmp_path, plant_content(MODBUS, channels, True)).tags()) == 8


def test_another_url_keeps_the_security_and_its_files(tmp_path):
    plant = load(
        tmp_path, plant_content(OPCUA, [channel("a", node="a")], namespace="urn:x", security=SECURITY)
    )
    moved = with_url(plant, "opc.tcp://127.0.0.1:1").devices["plc"]
    assert (moved.endpoint.port, moved.security) == (1, plant.devices["plc"].security)
    assert moved.security.private_key == tmp_path / "pki/smr-edge.key"
    with pytest.raises(InputError, match="Modbus has none"):
        with_url(plant, MODBUS)


def test_with_several_devices_a_url_must_name_one(tmp_path):
    plant = load(tmp_path, on_line(unit_id=2))
    assert with_url(plant, f"other={MODBUS}").devices["other"].url == MODBUS
    for url in (MODBUS, f"third={MODBUS}"):
        with pytest.raises(InputError, match="plc, other"):
            with_url(plant, url)


@pytest.mark.parametrize(
    ("version", "given", "expected"),
    [
        (V2, {}, ("even", 1)),
        (V2, {"parity": "none"}, ("none", 2)),
        (V2, {"parity": "none", "stop_bits": 1}, ("none", 1)),
        ({"version": 1}, {}, ("none", 1)),
        ({}, {}, ("none", 1)),
        ({}, {"parity": "odd", "stop_bits": 2}, ("odd", 2)),
    ],
)
def test_serial_defaults_are_the_standards_but_a_version_1_file_keeps_its_own(
    tmp_path, version, given, expected
):
    serial = "modbus-rtu:///dev/ttyS9"
    stored = load(tmp_path, plant_content(serial, POWER, **given) | version)
    on_tcp = load(tmp_path, plant_content(MODBUS, POWER, **given) | version)
    for device in (
        stored.devices["plc"],
        with_url(on_tcp, serial).devices["plc"],
        on_tcp.device_at("plc", serial),
    ):
        assert (device.parity, device.serial_stop_bits) == expected
