"""The OPC UA status server, with real clients on loopback."""

import asyncio
from contextlib import asynccontextmanager
from datetime import UTC, datetime, timedelta

import pytest
from asyncua import Client, ua
from asyncua.crypto.security_policies import SecurityPolicyBasic256Sha256

from smr_edge.api.endpoint import find_endpoint
from smr_edge.api.scada import NAMESPACE, _reading
from smr_edge.api.tokens import create_token, token_path
from smr_edge.fieldbus.security import make_certificate
from support.station import kiln_station

WRONG_TOKEN = "x" * 43
PROPERTIES = ("0:EngineeringUnits", "0:EURange")
CLOSED = (ua.UaError, ConnectionError)


@pytest.fixture(scope="module")
def kiln(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scada")
    for name in ("scada", "other"):
        make_certificate(folder / f"{name}.der", folder / f"{name}.pem", "urn:scada")
    (folder / "state").mkdir()
    create_token(token_path(folder / "state", "viewer", "leaver"))
    security = {"certificate": "server.der", "key": "server.key"}
    with kiln_station(folder, {"api": {"opcua": {"port": 0, "security": security}}}, speed=5) as station:
        yield station


async def client(kiln, password, certificate="scada"):
    made = Client(find_endpoint(kiln.state_dir).opcua_url, timeout=60)
    made.application_uri = "urn:scada"
    if certificate:
        names = (f"{certificate}.der", f"{certificate}.pem", "server.der")
        files = [str(kiln.state_dir.parent / name) for name in names]
        await made.set_security(SecurityPolicyBasic256Sha256, *files[:2], server_certificate=files[2])
    if password:
        made.set_user("admin")
        made.set_password(password)
    return made


@asynccontextmanager
async def channel(kiln, certificate="scada"):
    """A connection that has no session yet."""
    made = await client(kiln, None, certificate)
    await made.connect_sessionless()
    try:
        yield made
    finally:
        made.disconnect_socket()


async def log_in(connected, password):
    await connected.create_session()
    await connected.activate_session("admin", password)


async def resume(connected, earlier, password, nonce=None):
    """Activate the session of `earlier` on another channel, as a client does after a lost connection."""
    connected.uaclient.session.restore_authentication_token(earlier.uaclient.session.authentication_token)
    connected._server_nonce, connected._policy_ids = nonce or earlier._server_nonce, earlier._policy_ids
    await connected.activate_session("admin", password)


def node(connected, name):
    return connected.get_node(ua.NodeId(name, 2))


async def cycle(connected):
    return await node(connected, "Cycle").read_value()


async def reads(variable, expected):
    async with asyncio.timeout(30):
        while (await variable.read_data_value(raise_on_bad_status=False)).Value.Value != expected:
            await asyncio.sleep(0.1)


class Changes(asyncio.Queue):
    def datachange_notification(self, node, value, data):
        self.put_nowait(value)

    async def next(self):
        while not self.empty():
            self.get_nowait()
        return await asyncio.wait_for(self.get(), 30)


async def subscribe(connected):
    changes = Changes()
    subscription = await connected.create_subscription(50, changes)
    await subscription.subscribe_data_change(node(connected, "Cycle"))
    return subscription, changes


async def test_a_channel_has_its_quality_time_and_unit(kiln):
    before = datetime.now(UTC)
    kiln.plant.draught = 7.5
    async with await client(kiln, kiln.token("viewer")) as connected:
        draught = node(connected, "Channels.draught")
        await reads(draught, 7.5)
        good = await draught.read_data_value()
        assert before - timedelta(seconds=1) < good.SourceTimestamp <= good.ServerTimestamp
        unit, span = [await (await draught.get_child(name)).read_value() for name in PROPERTIES]
        assert (unit.DisplayName.Text, span.Low, span.High) == ("%", -10, 200)
        assert await node(connected, "Setpoints.demand.Plant").read_value() == 20

        kiln.plant.lost = {1}
        await reads(draught, None)
        lost = await draught.read_data_value(raise_on_bad_status=False)
        kiln.plant.lost = set()
        assert lost.StatusCode.name == "BadDeviceFailure"


@pytest.mark.parametrize(
    ("channel", "value", "code"),
    [
        (
            {"value": None, "quality": "virtual", "estimate": 3.0, "set_aside": True},
            3.0,
            "UncertainSubstituteValue",
        ),
        ({"value": 4.0, "quality": "good", "set_aside": True}, 4.0, "UncertainSensorNotAccurate"),
        ({"value": None, "quality": "frozen"}, None, "BadSensorFailure"),
    ],
)
def test_a_doubtful_reading_is_never_good(channel, value, code):
    assert _reading(channel) == (value, getattr(ua.StatusCodes, code))


@pytest.mark.parametrize("password", [None, WRONG_TOKEN])
async def test_a_client_without_a_token_is_refused(kiln, password):
    with pytest.raises(ua.UaStatusCodeError):
        async with await client(kiln, password):
            pass


async def test_a_plain_channel_serves_discovery_alone(kiln):
    async with channel(kiln, certificate=None) as plain:
        assert await plain.get_endpoints()
        with pytest.raises(ua.uaerrors.BadUserAccessDenied):
            await plain.uaclient.register_server(ua.RegisteredServer(ServerUri="urn:other"))
        await plain.uaclient.create_session(ua.CreateSessionParameters(RequestedSessionTimeout=10000))
        login = ua.UserNameIdentityToken(UserName="admin", Password=kiln.token("viewer").encode())
        with pytest.raises(ua.uaerrors.BadSecurityModeRejected):
            await plain.uaclient.activate_session(ua.ActivateSessionParameters(UserIdentityToken=login))
        with pytest.raises(ua.uaerrors.BadUserAccessDenied):
            await cycle(plain)


async def test_a_refused_activation_neither_reads_through_a_live_session_nor_ends_it(kiln):
    token = kiln.token("viewer")
    async with await client(kiln, token) as owner:
        assert len(owner.uaclient.session.authentication_token.Identifier) == 32
        for certificate, password, nonce in [
            ("scada", WRONG_TOKEN, None),
            ("scada", kiln.token("operator"), None),
            ("scada", token, b"0" * 32),
            ("other", token, None),
        ]:
            async with channel(kiln, certificate) as refused:
                with pytest.raises(ua.UaStatusCodeError):
                    await resume(refused, owner, password, nonce)
                with pytest.raises(ua.uaerrors.BadUserAccessDenied):
                    await cycle(refused)
        _, changes = await subscribe(owner)
        assert await changes.next() > 0


async def test_a_client_resumes_its_session_and_the_old_channel_loses_it(kiln):
    async with channel(kiln) as old, channel(kiln) as new:
        await log_in(old, kiln.token("viewer"))
        await resume(new, old, kiln.token("viewer"))
        with pytest.raises(CLOSED):
            await cycle(old)
        assert await cycle(new) > 0


async def test_a_subscription_cannot_be_deleted_or_taken_with_another_token(kiln):
    async with await client(kiln, kiln.token("operator")) as owner, channel(kiln, "other") as other:
        await log_in(other, kiln.token("viewer"))
        subscription, changes = await subscribe(owner)
        numbers = [subscription.subscription_id]
        with pytest.raises(ua.uaerrors.BadSubscriptionIdInvalid):
            await other.uaclient.delete_subscriptions(numbers)
        with pytest.raises(ua.uaerrors.BadSubscriptionIdInvalid):
            await other.uaclient.transfer_subscriptions(ua.TransferSubscriptionsParameters(numbers))
        assert await changes.next() > 0


async def test_revoking_a_token_ends_its_session_and_no_other(kiln):
    token = kiln.token("leaver.viewer")
    async with channel(kiln) as leaver, await client(kiln, kiln.token("viewer")) as stayer:
        await log_in(leaver, token)
        assert await cycle(leaver) > 0
        token_path(kiln.state_dir, "viewer", "leaver").unlink()
        with pytest.raises(CLOSED):
            async with asyncio.timeout(30):
                while await cycle(leaver):
                    await asyncio.sleep(0.1)
        async with channel(kiln) as again:
            with pytest.raises(ua.uaerrors.BadSessionIdInvalid):
                await resume(again, leaver, token)
        assert await cycle(stayer) > 0


async def test_the_server_shows_the_controller_to_token_holders_and_takes_no_write(kiln):
    async with await client(kiln, kiln.token("operator")) as scada:
        index = await scada.get_namespace_index(NAMESPACE)
        state = scada.get_node(ua.NodeId("State", index))
        kiln.plant.smoke = 60
        await reads(state, "run_back")
        await reads(node(scada, "Alarms.Names"), ["smoky:smoky"])
        await reads(node(scada, "Plan.Location"), "low")
        await reads(node(scada, "Condition"), "not configured")
        confidence = await node(scada, "Confidence").read_data_value(raise_on_bad_status=False)
        assert not confidence.StatusCode.is_good()
        for change in (state.write_value("steady"), node(scada, "Plan").add_variable(index, "new", 1)):
            with pytest.raises(ua.uaerrors.BadUserAccessDenied):
                await change
        with kiln.hung():
            await reads(state, None)
