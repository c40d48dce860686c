"""A read-only OPC UA server that shows a SCADA system what `GET /api/status` shows."""

import asyncio
import logging
import socket
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager
from datetime import UTC, datetime
from typing import Any, NamedTuple

from asyncua import Server, ua

from smr_edge.api.listener import Listener
from smr_edge.api.scada_access import CheckedConnection, ReadOnlyRules, SessionServer
from smr_edge.api.status import SET_ASIDE, StatusView, for_historian
from smr_edge.api.tokens import Tokens
from smr_edge.config.api import OpcUa, Tls
from smr_edge.config.plant import PlantConfig
from smr_edge.core.errors import InputError
from smr_edge.fieldbus.security import make_certificate

NAMESPACE = "urn:smr-edge:status"

_PUBLISH_S = 0.5
_MOST_CLIENTS = 32
_TEXT = ua.VariantType.String
_NUMBER = ua.VariantType.Double
_FLAG = ua.VariantType.Boolean
_COUNT = ua.VariantType.UInt64

# OPC UA's own words for each quality of a reading. A client shows a value only under Good or Uncertain.
_CODE_OF_QUALITY = {
    "good": ua.StatusCodes.Good,
    "virtual": ua.StatusCodes.UncertainSubstituteValue,
    SET_ASIDE: ua.StatusCodes.UncertainSensorNotAccurate,
    "missing": ua.StatusCodes.BadNoCommunication,
    "stale": ua.StatusCodes.BadNoCommunication,
    "bad": ua.StatusCodes.BadDeviceFailure,
    "out_of_range": ua.StatusCodes.BadOutOfRange,
}

log = logging.getLogger(__name__)


class _Reading(NamedTuple):
    """A value with its OPC UA status code."""

    value: object
    code: int


def _reading(channel: dict[str, Any]) -> _Reading:
    code = _CODE_OF_QUALITY.get(for_historian(channel)["quality"], ua.StatusCodes.BadSensorFailure)
    return _Reading(channel.get("estimate", channel["value"]), code)


def _points(status: dict[str, Any]) -> Iterator[tuple[str, ua.VariantType, object]]:
    """Each variable's name, type, and value or `_Reading`. None is published with a bad status."""
    for name, channel in status["channels"].items():
        yield f"Channels.{name}", _NUMBER, _reading(channel)
    for name, setpoint in status["setpoints"].items():
        yield f"Setpoints.{name}.Plant", _NUMBER, setpoint["plant"]
        yield f"Setpoints.{name}.Demand", _NUMBER, setpoint["demand"]
    plan, alarms = status["plan"], status["alarms"]
    yield "Cycle", _COUNT, status["cycle"]
    for name in ("State", "Reason", "Authority", "Condition"):
        yield name, _TEXT, status[name.lower()]
    yield "Confidence", _NUMBER, status["confidence"]
    for name in ("Target", "Mode", "Location"):
        yield f"Plan.{name}", _TEXT, plan[name.lower()] or ""
    yield "Plan.Path", _TEXT, plan["path"]
    yield "Plan.Blocked", _TEXT, list(plan["blocked"])
    yield "Alarms.Count", _COUNT, len(alarms)
    yield "Alarms.Unacknowledged", _COUNT, sum(not alarm["acknowledged"] for alarm in alarms)
    for name, key in (("Names", "name"), ("Priorities", "priority"), ("Messages", "message")):
        yield f"Alarms.{name}", _TEXT, [alarm[key] for alarm in alarms]
    for device, up in status["links"].items():
        yield f"Links.{device}", _FLAG, up
    for margin in status["margins"]:
        for name in ("Status", "Unit", "Estimate", "Bound", "Limit"):
            kind = _TEXT if name in ("Status", "Unit") else _NUMBER
            yield f"Margins.{margin['name']}.{name}", kind, margin[name.lower()]
        yield f"Margins.{margin['name']}.EstimatedFrom", _TEXT, list(margin["estimated_from"])


def _with_code(value: object, scanning: bool) -> _Reading:
    if not scanning:
        return _Reading(None, ua.StatusCodes.BadOutOfService)
    if isinstance(value, _Reading):
        return value
    return _Reading(value, ua.StatusCodes.BadNoData if value is None else ua.StatusCodes.Good)


class _StatusServer(Server):
    """Keeps one OPC UA variable for each item of the status."""

    def __init__(self, view: StatusView, plant: PlantConfig, tokens: Tokens | None) -> None:
        super().__init__(iserver=SessionServer(tokens))
        self._view = view
        self._analog: dict[str, Any] = {f"Channels.{point.name}": point for point in plant.channels}
        for part in ("Plant", "Demand"):
            self._analog |= {f"Setpoints.{point.name}.{part}": point for point in plant.setpoints}
        self._closing: list[asyncio.Task[Any]] = []
        self._published: dict[str, object] = {}
        self._folders: dict[str, Any] = {}
        self._uri = f"urn:{socket.gethostname()}:smr-edge:status"

    async def secure(self, files: Tls | None) -> None:
        """Require encryption and a token if there are certificate files, and make the files if need be."""
        self.allow_remote_admin(False)
        policies = ua.SecurityPolicyType
        encrypted = [policies.Basic256Sha256_SignAndEncrypt, policies.Aes256Sha256RsaPss_SignAndEncrypt]
        self.set_security_policy(encrypted if files else [policies.NoSecurity], ReadOnlyRules(admitted=True))
        self.set_identity_tokens([ua.UserNameIdentityToken if files else ua.AnonymousIdentityToken])
        if files is None:
            return
        try:
            if not (files.certificate.exists() or files.key.exists()):
                make_certificate(files.certificate, files.key, self._uri)
            certificate = files.certificate.read_bytes()
            await self.load_certificate(certificate, "pem" if b"-----BEGIN" in certificate else "der")
            await self.load_private_key(files.key.read_bytes(), format="pem")
        except (OSError, TypeError, ValueError) as error:
            raise InputError(
                f"api.opcua.security: {files.certificate} and {files.key} are not a certificate "
                f"and its unencrypted PEM key: {error}"
            ) from None

    async def serve(self, listener: Listener, url: str) -> None:
        """Build the address space, then accept clients and renew the variables until cancelled."""
        self.name = "smr-edge"
        await self.init()
        await self.set_application_uri(self._uri)
        self.set_endpoint(url)
        self._index = await self.register_namespace(NAMESPACE)
        self._folders[""] = await self.nodes.objects.add_folder(
            ua.NodeId("Controller", self._index), ua.QualifiedName("Controller", self._index)
        )
        self.iserver.max_connections = _MOST_CLIENTS
        await self._publish()
        await self._setup_server_nodes()
        await self.iserver.start()
        log.info("the read-only OPC UA server is at %s", url)
        accepting = asyncio.create_task(listener.accept(self._new_protocol))
        try:
            while True:
                await asyncio.sleep(_PUBLISH_S)
                self._closing[:] = [task for task in self._closing if not task.done()]
                await self.iserver.end_revoked()
                await self._publish()
        finally:
            accepting.cancel()
            listener.hang_up()
            await self.iserver.stop()

    def _new_protocol(self) -> CheckedConnection:
        return CheckedConnection(
            self.iserver, self._policies, self.iserver.connections, self._closing, self.limits
        )

    async def _publish(self) -> None:
        """Write the variables that have changed. While the scan is stopped, all have a bad status."""
        status, now = self._view.status(), datetime.now(UTC)
        stamp = datetime.fromtimestamp(status["unix_s"], UTC) if status["scanning"] else now
        for name, kind, value in _points(status):
            node = ua.NodeId(name, self._index)
            if name not in self._published:
                await self._add(node, kind, isinstance(value, list))
            reading = _with_code(value, status["scanning"])
            if self._published.get(name) != reading:
                self._published[name] = reading
                variant = None if reading.value is None else ua.Variant(reading.value, kind)
                await self.write_attribute_value(
                    node, ua.DataValue(variant, ua.StatusCode(reading.code), stamp, now)
                )

    async def _add(self, node: ua.NodeId, kind: ua.VariantType, is_array: bool) -> None:
        parent, _, leaf = str(node.Identifier).rpartition(".")
        first = ua.Variant([] if is_array else ua.get_default_value(kind), kind)
        folder = await self._folder(parent)
        variable = await folder.add_variable(node, ua.QualifiedName(leaf, self._index), first)
        await variable.write_value_rank(ua.ValueRank.OneDimension if is_array else ua.ValueRank.Scalar)
        if point := self._analog.get(str(node.Identifier)):
            await self._describe(variable, point.unit, point.low, point.high)

    async def _describe(self, variable: Any, unit: str, low: float, high: float) -> None:
        """Give a variable the standard properties from which a historian takes its unit and range."""
        units = ua.EUInformation(UnitId=-1, DisplayName=ua.LocalizedText(unit))  # -1: no UNECE code is given
        for name, value, kind in (
            ("EngineeringUnits", units, ua.ObjectIds.EUInformation),
            ("EURange", ua.Range(low, high), ua.ObjectIds.Range),
        ):
            node = ua.NodeId(f"{variable.nodeid.Identifier}.{name}", self._index)
            await variable.add_property(node, ua.QualifiedName(name, 0), value, datatype=ua.NodeId(kind))

    async def _folder(self, name: str) -> Any:
        if name not in self._folders:
            parent, _, leaf = name.rpartition(".")
            self._folders[name] = await (await self._folder(parent)).add_folder(
                ua.NodeId(name, self._index), ua.QualifiedName(leaf, self._index)
            )
        return self._folders[name]


def _report(task: asyncio.Task[None]) -> None:
    if not task.cancelled():
        log.error("the OPC UA server has stopped", exc_info=task.exception())


@asynccontextmanager
async def publishing(
    view: StatusView, plant: PlantConfig, config: OpcUa, tokens: Tokens, listener: Listener, url: str
) -> AsyncIterator[None]:
    """Run the server while the context is open.

    The standard address space takes seconds to build, so the scan starts without waiting for it.
    """
    server = _StatusServer(view, plant, tokens if config.security else None)
    await server.secure(config.security)
    task = asyncio.create_task(server.serve(listener, url))
    task.add_done_callback(_report)
    try:
        yield
    finally:
        task.cancel()
        await asyncio.wait([task])
