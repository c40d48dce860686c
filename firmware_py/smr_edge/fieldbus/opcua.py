"""An OPC UA session. Nothing learned in one session is carried into the next."""

import asyncio
import logging
import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, Self, TypeVar

from asyncua import Client, ua

from smr_edge.config.fieldbus import Address, Device, parse_node
from smr_edge.fieldbus.security import Credentials
from smr_edge.fieldbus.session import TIMEOUT_S, LinkError, reset

_CONNECT_TIMEOUT_S = 2.0  # for each step; a PLC's public-key arithmetic is slow
_SESSION_TIMEOUT_S = 10.0  # a PLC has few sessions, and keeps an abandoned one for this long
_KEEP_ALIVE_S = 4.0
_NUMBERS = (float, int, bool)
_FLOATS = (ua.VariantType.Float, ua.VariantType.Double)
_INTEGER_RANGES = {
    ua.VariantType.Boolean: range(2),
    ua.VariantType.SByte: range(-(2**7), 2**7),
    ua.VariantType.Byte: range(2**8),
    ua.VariantType.Int16: range(-(2**15), 2**15),
    ua.VariantType.UInt16: range(2**16),
    ua.VariantType.Int32: range(-(2**31), 2**31),
    ua.VariantType.UInt32: range(2**32),
    ua.VariantType.Int64: range(-(2**63), 2**63),
    ua.VariantType.UInt64: range(2**64),
}
_FLOAT32_MAX = 3.4028234e38
_SERVER_FACTS = (
    ua.ObjectIds.Server_NamespaceArray,
    ua.ObjectIds.Server_ServerCapabilities_OperationLimits_MaxNodesPerRead,
    ua.ObjectIds.Server_ServerCapabilities_OperationLimits_MaxNodesPerWrite,
)

Item = TypeVar("Item")

# The link reports an outage once; the library would log a traceback for each attempt.
logging.getLogger("asyncua").setLevel(logging.CRITICAL + 1)


def node_id(address: Address, device: Device, namespaces: Sequence[str]) -> ua.NodeId | None:
    """None if the server does not have the node's namespace."""
    namespace, identifier = parse_node(address.node or "")
    namespace = namespace or device.namespace
    if namespace not in namespaces:
        return None
    if identifier.startswith("s="):  # which may hold the characters that from_string splits at
        return ua.NodeId(identifier[2:], namespaces.index(namespace), ua.NodeIdType.String)
    return ua.NodeId.from_string(f"ns={namespaces.index(namespace)};{identifier}")


def variant(value: float, kind: ua.VariantType) -> ua.Variant:
    """A number as a node's own type, or a ValueError if that cannot hold it."""
    if kind in _FLOATS and (kind == ua.VariantType.Double or abs(value) <= _FLOAT32_MAX):
        return ua.Variant(float(value), kind)
    if kind in _INTEGER_RANGES and round(value) in _INTEGER_RANGES[kind]:
        return ua.Variant(bool(round(value)) if kind == ua.VariantType.Boolean else round(value), kind)
    raise ValueError(f"{value:g} does not fit the node's type, {kind.name}")


def _batches(items: list[Item], limit: int) -> Iterator[list[Item]]:
    size = limit or len(items) or 1
    return (items[start : start + size] for start in range(0, len(items), size))


def _query(nodes: Sequence[ua.NodeId], attribute: ua.AttributeIds) -> ua.ReadParameters:
    items = [ua.ReadValueId(NodeId=node, AttributeId=attribute) for node in nodes]
    return ua.ReadParameters(TimestampsToReturn=ua.TimestampsToReturn.Neither, NodesToRead=items)


def _content(result: ua.DataValue) -> Any:
    """A result's value if its status is Good or a subcode of Good. An absent status means Good."""
    if result.Value is None or (result.StatusCode is not None and result.StatusCode.value >> 30):
        return None
    return result.Value.Value


def _explain(result: ua.DataValue) -> str:
    if result.StatusCode is not None and not result.StatusCode.is_good():
        return result.StatusCode.name
    return "the value is not a single number"


class _Client(Client):
    async def send_hello(self) -> None:
        # The library would wait out its timeout for a peer that accepted and hung up at once.
        if self.uaclient.protocol.transport is None:
            raise ConnectionResetError("the connection was closed")
        await super().send_hello()


class OpcUaSession:
    def __init__(self, device: Device) -> None:
        self.refusals: dict[int, str] = {}
        self._device = device
        self._timeout_s = device.timeout_s or TIMEOUT_S
        self._client = _Client(device.url, max(self._timeout_s, _CONNECT_TIMEOUT_S), _KEEP_ALIVE_S)
        self._client.name = self._client.description = "smr-edge"
        self._client.session_timeout = round(1000 * _SESSION_TIMEOUT_S)
        self._nodes: dict[int, ua.NodeId] = {}
        self._unresolved: dict[int, str] = {}
        self._types: dict[int, ua.VariantType] = {}
        self._reads: list[tuple[list[int], ua.ReadParameters]] = []
        self._max_write = 0

    @classmethod
    async def open(
        cls,
        device: Device,
        addresses: Sequence[Address],
        written: Sequence[int],
        credentials: Credentials | None,
    ) -> Self:
        session = cls(device)
        try:
            if credentials:
                await credentials.apply(session._client)
            await session._connect()
            await session._resolve(addresses, written)
        except BaseException:
            await session.close(healthy=False)
            raise
        return session

    async def read(self) -> list[float]:
        values = [math.nan] * (len(self._nodes) + len(self._unresolved))
        refusals = dict(self._unresolved)
        for slots, query in self._reads:
            for slot, result in zip(slots, await self._ask(query), strict=True):
                if type(value := _content(result)) in _NUMBERS:
                    values[slot] = value
                else:
                    refusals[slot] = _explain(result)
        self.refusals = refusals
        return values

    async def write(self, values: Mapping[int, float]) -> dict[int, str]:
        refusals, items = {}, []
        for slot, value in values.items():
            try:
                items.append((slot, await self._write_item(slot, value)))
            except ValueError as error:
                refusals[slot] = str(error)
        for batch in _batches(items, self._max_write):
            async with asyncio.timeout(self._timeout_s):
                statuses = await self._client.uaclient.write(ua.WriteParameters([item for _, item in batch]))
            for (slot, _), status in zip(batch, statuses, strict=True):
                if not status.is_good():
                    refusals[slot] = status.name
        return refusals

    async def close(self, healthy: bool) -> None:
        protocol = self._client.uaclient.protocol
        if protocol and protocol.transport and not healthy:
            reset(protocol.transport)
            await asyncio.sleep(0)
        with suppress(Exception):
            await self._client.disconnect()

    async def _connect(self) -> None:
        try:
            await self._client.connect()
        except (ua.UaError, ConnectionError) as error:
            # A server says little about a handshake that it cannot decrypt or does not trust.
            security = self._device.security
            if security is None or isinstance(error, ConnectionRefusedError):
                raise
            cause = ua.StatusCode(error.code).name if isinstance(error, ua.UaStatusCodeError) else str(error)
            raise LinkError(
                f"no secure session ({cause}); check the credentials, "
                f"that {security.server_certificate.name} is the server's certificate, "
                f"and that the server trusts {security.certificate.name}"
            ) from None

    async def _ask(self, query: ua.ReadParameters) -> list[ua.DataValue]:
        async with asyncio.timeout(self._timeout_s):
            results = await self._client.uaclient.read(query)
        if len(results) != len(query.NodesToRead):
            raise LinkError(f"{len(results)} results came for {len(query.NodesToRead)} nodes")
        return results

    async def _attribute(
        self, node: ua.NodeId, attribute: ua.AttributeIds = ua.AttributeIds.Value
    ) -> ua.DataValue:
        return (await self._ask(_query([node], attribute)))[0]

    async def _resolve(self, addresses: Sequence[Address], written: Sequence[int]) -> None:
        # One at a time, since the limit on a read is not known yet.
        namespaces, max_read, max_write = [
            _content(await self._attribute(ua.NodeId(fact))) for fact in _SERVER_FACTS
        ]
        for slot, address in enumerate(addresses):
            if (node := node_id(address, self._device, namespaces or [])) is None:
                self._unresolved[slot] = "the server does not have its namespace"
            else:
                self._nodes[slot] = node
        if not self._nodes:
            raise LinkError(f"the server lacks the namespace; it has {', '.join(namespaces or ['none'])}")
        self._max_write = max_write or 0
        for slots in _batches(list(self._nodes), max_read or 0):
            self._reads.append((slots, _query([self._nodes[slot] for slot in slots], ua.AttributeIds.Value)))
        for slots in _batches([slot for slot in written if slot in self._nodes], max_read or 0):
            results = await self._ask(_query([self._nodes[slot] for slot in slots], ua.AttributeIds.DataType))
            for slot, result in zip(slots, results, strict=True):
                declared = _content(result)
                if declared and declared.NamespaceIndex == 0 and declared.Identifier in range(1, 12):
                    self._types[slot] = ua.VariantType(declared.Identifier)

    async def _write_item(self, slot: int, value: float) -> ua.WriteValue:
        if slot in self._unresolved:
            raise ValueError(self._unresolved[slot])
        if slot not in self._types:
            # An enumeration or a vendor's subtype: the present value shows how it is encoded.
            present = await self._attribute(self._nodes[slot])
            if present.Value is None or type(present.Value.Value) not in _NUMBERS:
                raise ValueError(_explain(present))
            self._types[slot] = present.Value.VariantType
        # Several servers refuse a write that carries a timestamp or a status.
        content = ua.DataValue(variant(value, self._types[slot]), StatusCode=None)
        return ua.WriteValue(NodeId=self._nodes[slot], AttributeId=ua.AttributeIds.Value, Value=content)
