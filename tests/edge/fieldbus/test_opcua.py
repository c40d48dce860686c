"""The controller's side against node-opcua."""

import math
import stat
from contextlib import ExitStack
from typing import NamedTuple

import pytest
from asyncua import ua
from cryptography import x509

from smr_edge.config.fieldbus import Address
from smr_edge.config.plant import PlantConfig
from smr_edge.core.errors import InputError
from smr_edge.core.findings import Fact
from smr_edge.core.frame import Command, Quality
from smr_edge.fieldbus.bus import Fieldbus
from smr_edge.fieldbus.opcua import OpcUaSession
from smr_edge.fieldbus.opcua_client import DeviceClient
from smr_edge.fieldbus.security import make_certificate
from smr_edge.fieldbus.session import LinkError
from smr_edge.fieldbus.survey import survey
from support.devices import (
    DEMAND,
    HANDSHAKE,
    IDENTITY,
    PATIENT_S,
    ModbusDevice,
    all_good,
    channel,
    plant_content,
    scan_until,
)
from support.independent import free_port, node

POWER = channel("power", node="power")
MODE = DEMAND | {"name": "mode", "address": {"node": "mode"}}


class Peer(NamedTuple):
    url: str
    certificate: str


@pytest.fixture(scope="module")
def peer(tmp_path_factory):
    port = free_port()
    with node("opcua_server.js", tmp_path_factory.mktemp("node"), port, "awkward") as certificate:
        yield Peer(f"opc.tcp://127.0.0.1:{port}", certificate)


def bus_for(url, channels=(POWER,), folder=None, setpoints=(DEMAND,), **device):
    device = {"namespace": "urn:test:plant", "life_counter": {"node": "life"}} | device
    content = plant_content(url, channels, True, **device) | {"setpoints": setpoints}
    return Fieldbus(PlantConfig.model_validate(content, context=folder and {"folder": folder}), PATIENT_S)


async def test_only_good_numbers_pass_and_reads_keep_to_the_servers_limit(peer):
    good = [
        POWER,
        channel("other", node="nsu=urn:test:other;s=power"),
        channel("tenths", node="i=7001", scale=0.1),
        channel("overridden", node="s=overridden"),
    ]
    bad = [channel(name, node=name) for name in ("uncertain", "failed", "nan", "text", "absent")]
    bad.append(channel("lost", node="nsu=urn:test:none;s=power"))
    async with bus_for(peer.url, good + bad) as bus:
        frame = await bus.read()
        assert bus.facts() == ()
    assert list(frame.values) == pytest.approx([61.5, 13, -12.5, 2.5] + [math.nan] * len(bad), nan_ok=True)
    assert list(frame.quality) == [Quality.GOOD] * len(good) + [Quality.BAD] * len(bad)
    assert frame.handshake[:2] == (IDENTITY, True)


async def test_writes_use_each_nodes_type_and_every_result_is_checked(peer, monkeypatch):
    sent, write = [], DeviceClient.write_items

    async def watched(client, items):
        sent.extend(item.Value for item in items)
        return await write(client, items)

    monkeypatch.setattr(DeviceClient, "write_items", watched)
    async with bus_for(peer.url, setpoints=(DEMAND, MODE)) as bus:
        await bus.write(Command((12.5, 2.0), 7, 1))
        assert bus.facts() == ()
        await bus.write(Command((2000.0, 3.0), 7, 2))
        frame = await bus.read()
        assert bus.facts() == (Fact("write_failed", "plc", "refused demand: BadOutOfRange"),)
    assert (frame.readbacks, frame.handshake.heartbeat) == ((12.5, 3.0), 2)
    assert [value.Value.VariantType.name for value in sent[:4]] == ["Float", "Int32", "UInt32", "UInt16"]
    assert {ua.ua_binary.struct_to_binary(value)[0] for value in sent} == {1}  # a value and nothing else


async def test_a_wrong_namespace_is_explained(peer):
    async with bus_for(peer.url, namespace="urn:test:typo") as bus:
        assert not all_good(await bus.read())
        assert "urn:test:plant" in bus.facts()[0].message


async def test_one_frame_comes_from_both_protocols(peer):
    async with ModbusDevice({0: 4.5}).on_tcp() as url:
        content = plant_content(
            peer.url, [channel("far", device="io", offset=0), POWER], namespace="urn:test:plant"
        )
        content["devices"]["io"] = {"url": url}
        async with Fieldbus(PlantConfig.model_validate(content), PATIENT_S) as bus:
            assert list((await bus.read()).values) == [4.5, 61.5]


async def test_a_restart_is_met_with_the_same_security_and_new_namespaces_types_and_limits(tmp_path):
    port = free_port()
    with ExitStack() as first:
        security = {"server_certificate": first.enter_context(node("opcua_server.js", tmp_path, port))}
        async with bus_for(f"opc.tcp://127.0.0.1:{port}", folder=tmp_path, security=security) as bus:
            await scan_until(bus, all_good)
            await bus.write(Command((0.1,), 7, 1))
            assert (await bus.read()).readbacks != (0.1,)  # a Float
            first.close()
            assert (await bus.read()).quality[0] == Quality.MISSING
            await bus.write(Command((99.0,), 7, 2))
            with node("opcua_server.js", tmp_path, port, "upgraded"):
                frame = await scan_until(bus, all_good)
                assert (frame.values[0], frame.readbacks) == (61.5, (0.0,))
                await bus.write(Command((0.1,), 7, 3))
                assert ((await bus.read()).readbacks, bus.facts()) == ((0.1,), ())
                assert security_mode(bus) == "SignAndEncrypt"


def security_mode(bus):
    return bus.scanners[0].link.session._client.security_policy.Mode.name


async def test_each_policy_works_with_one_lasting_certificate(peer, tmp_path):
    certificates = set()
    for mode, policy, name in [
        ("sign", "Basic256Sha256", "Sign"),
        ("sign_and_encrypt", "Aes128Sha256RsaOaep", "SignAndEncrypt"),
        ("sign_and_encrypt", "Aes256Sha256RsaPss", "SignAndEncrypt"),
    ]:
        security = {"server_certificate": peer.certificate, "mode": mode, "policy": policy}
        async with bus_for(peer.url, folder=tmp_path, security=security) as bus:
            await scan_until(bus, all_good)
            assert (security_mode(bus), bus.facts()) == (name, ())
        certificates.add((tmp_path / "pki/smr-edge.der").read_bytes())
    (certificate,) = map(x509.load_der_x509_certificate, certificates)
    assert not certificate.extensions.get_extension_for_class(x509.BasicConstraints).value.ca
    assert certificate.extensions.get_extension_for_class(x509.KeyUsage).value.key_cert_sign
    assert stat.S_IMODE((tmp_path / "pki/smr-edge.key").stat().st_mode) == 0o600


async def test_a_server_with_another_certificate_is_not_trusted_and_expiry_is_foretold(peer, tmp_path):
    make_certificate(tmp_path / "plc.der", tmp_path / "plc.key", "urn:test:plc", days=20)
    async with bus_for(peer.url, folder=tmp_path, security={"server_certificate": "plc.der"}) as bus:
        assert (await bus.read()).quality[0] == Quality.MISSING
        lost, expiring = bus.facts()
    assert lost.kind == "link_lost" and "certificate" in lost.message
    assert expiring.kind == "certificate_expiring" and "plc.der expires on" in expiring.message


async def test_credentials_come_from_a_file_or_the_environment(peer, tmp_path, monkeypatch):
    (tmp_path / "login").write_bytes("\ufeffoperator:pass:wörd\r\n".encode())
    security = {"server_certificate": peer.certificate}
    async with bus_for(peer.url, folder=tmp_path, security=security | {"credentials_file": "login"}) as bus:
        await scan_until(bus, all_good)
    monkeypatch.setenv("PLC_LOGIN", "operator:mistyped")
    async with bus_for(
        peer.url, folder=tmp_path, security=security | {"credentials_env": "PLC_LOGIN"}
    ) as bus:
        assert not all_good(await bus.read())
        assert "BadUserAccessDenied" in bus.facts()[0].message and "mistyped" not in bus.facts()[0].message


@pytest.mark.parametrize(
    ("security", "cause"),
    [
        ({"server_certificate": "none.der"}, "none.der: No such file"),
        ({"server_certificate": "plc.key"}, "not an X.509 certificate"),
        ({"credentials_env": "SMR_NOT_SET"}, "SMR_NOT_SET: expected one line"),
        ({"certificate": "plc.der"}, "smr-edge.key: No such file"),
    ],
)
def test_missing_secrets_stop_the_start_with_their_cause(security, cause, tmp_path):
    make_certificate(tmp_path / "plc.der", tmp_path / "plc.key", "urn:test:plc")
    with pytest.raises(InputError, match=cause):
        bus_for(
            "opc.tcp://127.0.0.1:1", folder=tmp_path, security={"server_certificate": "plc.der"} | security
        )


def plant_for(url, channels=(POWER,), setpoints=(DEMAND,), heartbeat="heartbeat", **device):
    content = plant_content(url, channels, True, **{"namespace": "urn:test:plant"} | device)
    handshake = HANDSHAKE | {"heartbeat": {"node": heartbeat}}
    return PlantConfig.model_validate(content | {"setpoints": setpoints, "handshake": handshake})


def demand_at(high=100, **address):
    return DEMAND | {"high": high, "address": address}


async def test_bits_elements_and_members_are_picked_and_a_wrong_pick_is_explained(peer):
    cases = [
        ({"node": "flags", "bit": 2}, 1),
        ({"node": "flags", "bit": 0}, 0),
        ({"node": "flags", "bit": 15}, 1),
        ({"node": "flags", "type": "bool"}, 1),
        ({"node": "remote", "bit": 3, "offset": 7}, 1),  # the bit is the register's
        ({"node": "temperatures", "index": 1, "scale": 2}, 580.5),
        ({"node": "pump", "member": "Motor.Speed"}, 1480),
        ({"node": "pump", "member": "Motor.Windings[1]"}, 62.5),
        ({"node": "pump", "member": "State"}, 3),
        ({"node": "pump", "member": "Hours"}, 7.5),
        ({"node": "pump", "member": "Status", "bit": 8}, 1),
        ({"node": "pumps", "index": 1, "member": "Motor.Speed"}, 20),
        ({"node": "flags", "bit": 16}, "Int16, has no bit 16"),
        ({"node": "remote", "bit": 3}, "Boolean, has no bit 3"),
        ({"node": "power", "bit": 0}, "not an integer"),
        ({"node": "word", "type": "int16"}, "65535, which is no int16"),
        ({"node": "temperatures"}, "array of 3; pick an element with index"),
        ({"node": "temperatures", "index": 3}, "past the end"),
        ({"node": "power", "index": 0}, "not an array"),
        ({"node": "pump"}, "pick a part with member"),
        ({"node": "pump", "member": "Speed"}, "it has Name, State, Motor, Status, Hours"),
        ({"node": "pump", "member": "Name"}, "not a number"),
        ({"node": "power", "member": "Speed"}, "not a structure"),
        ({"node": "absent", "member": "Speed"}, "BadNodeIdUnknown"),
    ]
    channels = [channel(f"c{n}", "%", -1, 2000, **address) for n, (address, _) in enumerate(cases)]
    (report,) = await survey(plant_for(peer.url, channels), PATIENT_S)
    points = [point for point in report.points if point.tag.role == "channel"]
    for point, (address, expected) in zip(points, cases, strict=True):
        if isinstance(expected, str):
            assert point.quality == Quality.BAD and expected in point.note, address
        else:
            assert (point.value, point.quality) == (expected, Quality.GOOD), (address, point.note)


async def test_writing_an_element_leaves_the_rest_of_its_array_alone(peer):
    channels = [channel(f"c{index}", node="demands", index=index) for index in range(3)]
    async with Fieldbus(
        plant_for(peer.url, channels, [demand_at(node="demands", index=1)]), PATIENT_S
    ) as bus:
        await bus.write(Command((25.5,), 7, 1))
        assert (list((await bus.read()).values), bus.facts()) == ([10, 25.5, 30], ())


@pytest.mark.parametrize(
    ("settings", "problem"),
    [
        (
            {"setpoints": [demand_at(node="locked")]},
            "setpoint demand cannot be written: the node is read-only",
        ),
        (
            {"heartbeat": "signed_beat"},
            "heartbeat cannot be written: 65535 does not fit the node's type, Int16",
        ),
        ({"setpoints": [demand_at(node="whole_demand", scale=0.001)]}, "100 does not fit"),
        ({"setpoints": [demand_at(node="whole_demand", type="float32")]}, "give the set point resolution: 1"),
        ({"setpoints": [demand_at(node="whole_demand")]}, None),
    ],
)
async def test_the_check_finds_a_written_node_that_is_unfit(peer, settings, problem):
    (report,) = await survey(plant_for(peer.url, **settings), PATIENT_S)
    assert [problem in found for found in report.problems] == ([True] if problem else [])


async def test_no_control_is_taken_with_a_heartbeat_that_would_stick(peer):
    plant = plant_for(peer.url, setpoints=[demand_at(node="whole_demand")], heartbeat="signed_beat")
    async with Fieldbus(plant, PATIENT_S) as bus:
        await bus.write(Command((50.0,), 7, 1))
        assert (await bus.read()).readbacks == (80,)
        assert bus.facts()[0].kind == "write_failed" and "Int16" in bus.facts()[0].message


async def test_a_service_fault_costs_only_its_own_request(peer):
    async with Fieldbus(plant_for(peer.url), PATIENT_S) as bus:
        await bus.write(Command((666.0,), 7, 1))
        assert all_good(await bus.read())
        assert bus.facts()[0].kind == "write_failed" and "BadUserAccessDenied" in bus.facts()[0].message
        await bus.write(Command((667.0,), 7, 2))
        assert not all_good(await bus.read()) and "BadResourceUnavailable" in bus.facts()[0].message
        await bus.write(Command((0.0,), 7, 3))
        assert all_good(await bus.read())
        assert (bus.facts(), bus.reconnects) == ((), 0)


async def test_failed_connections_leave_no_sessions_on_the_server(peer):
    async with Fieldbus(
        plant_for(peer.url, [channel("n", node="sessions")], timeout_s=0.5), PATIENT_S
    ) as bus:
        before = (await scan_until(bus, all_good)).values[0]
        # Whole attempts: a link that is stopped halfway through one cannot close a session not yet granted.
        (mistyped,) = plant_for(peer.url, namespace="urn:test:typo").devices.values()
        for _ in range(3):
            with pytest.raises(LinkError, match="lacks the namespace"):
                await OpcUaSession.open(mistyped, [Address(node="power")], [], None)
        await scan_until(bus, all_good)
        await bus.write(Command((668.0,), 7, 1))  # the next read times out
        assert not all_good(await bus.read())
        await scan_until(bus, all_good)
        await bus.write(Command((0.0,), 7, 2))
        # An abandoned session would stay for ten seconds.
        await scan_until(bus, lambda frame: frame.values[0] <= before, limit_s=7)
