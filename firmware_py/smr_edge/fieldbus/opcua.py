"""An OPC UA session. Nothing learned in one session is carried into the next."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Self, TypeVar

from asyncua import ua

from smr_edge.config.fieldbus import Address, Device
from smr_edge.fieldbus.opcua_client import DeviceClient, Query
from smr_edge.fieldbus.opcua_numbers import NumberLayout
from smr_edge.fieldbus.opcua_structures import StructureLayout, encoding_of
from smr_edge.fieldbus.opcua_values import (
    FLOAT_TYPES,
    NUMBER_TYPES,
    TYPE_RANGES,
    as_addressed,
    good_value,
    is_plain,
    node_id,
    pick,
    variant,
)
from smr_edge.fieldbus.security import Credentials
from smr_edge.fieldbus.session import LinkError, RequestRefusedError, WriteTarget

_SERVER_FACTS = (
    ua.ObjectIds.Server_NamespaceArray,
    ua.ObjectIds.Server_ServerCapabilities_OperationLimits_MaxNodesPerRead,
    ua.ObjectIds.Server_ServerCapabilities_OperationLimits_MaxNodesPerWrite,
)
# A ServiceFault with one of these ends the session. Any other refuses only its own request.
_SESSION_ENDED = (
    ua.StatusCodes.BadSessionIdInvalid,
    ua.StatusCodes.BadSessionClosed,
    ua.StatusCodes.BadSessionNotActivated,
    ua.StatusCodes.BadSecureChannelIdInvalid,
    ua.StatusCodes.BadSecureChannelClosed,
    ua.StatusCodes.BadSecureChannelTokenUnknown,
    ua.StatusCodes.BadSecurityChecksFailed,
    ua.StatusCodes.BadConnectionClosed,
    ua.StatusCodes.BadServerHalted,
    ua.StatusCodes.BadShutdown,
)

Item = TypeVar("Item")


@dataclass
class _ScanRead:
    """One of the requests that each scan makes."""

    query: Query
    places: list[tuple[int, int]]  # each node's position in the query, with a slot that it serves
    is_of_numbers: bool  # no slot picks an element or a member
    layout: NumberLayout | None = None  # of the last reply, if all in it were good numbers


class OpcUaSession:
    """The `DeviceSession` of one OPC UA server. Namespaces, types and limits are looked up when it opens."""

    def __init__(self, device: Device, addresses: Sequence[Address]) -> None:
        self.refusals: dict[int, str] = {}
        self.write_targets: dict[int, WriteTarget] = {}
        self._device, self._addresses = device, addresses
        self._client = DeviceClient(device)
        self._plain = [is_plain(address) for address in addresses]
        self._nodes: dict[int, ua.NodeId] = {}
        self._unresolved: dict[int, str] = {}  # why a slot can be neither read nor written
        self._layouts: dict[int, StructureLayout] = {}  # of the slots that name a member of a structure
        self._write_types: dict[int, ua.VariantType] = {}
        self._reads: list[_ScanRead] = []
        self._max_read = self._max_write = 0  # 0 is no limit
        self._write_unanswered = False

    @classmethod
    async def open(
        cls,
        device: Device,
        addresses: Sequence[Address],
        written: Sequence[int],
        credentials: Credentials | None,
    ) -> Self:
        """Log in, find the nodes, and ask the server about those in the `written` slots."""
        session = cls(device, addresses)
        try:
            await session._client.log_in(credentials)
            await session._find_nodes()
            await session._load_layouts()
            await session._describe([slot for slot in written if slot in session._nodes])
        except BaseException:
            await session.close()
            raise
        session._plan_reads()
        return session

    async def read(self) -> list[float]:
        """Read every point. One that gives no good number is NaN, with its cause in `refusals`."""
        values = [math.nan] * len(self._addresses)
        refusals = dict(self._unresolved)
        for read in self._reads:
            with _service_faults():
                results = await self._client.send_query(read.query)
            if read.layout and (numbers := read.layout.numbers_in(results)):
                self._take_numbers(read.places, numbers, read.layout.kinds, values, refusals)
                continue
            self._take_results(read.places, read.query.decode(results), values, refusals)
            read.layout = NumberLayout.of(results) if read.is_of_numbers else None
        self.refusals = refusals
        return values

    def _take_numbers(
        self,
        places: list[tuple[int, int]],
        numbers: Sequence[float],
        kinds: Sequence[ua.VariantType],
        values: list[float],
        refusals: dict[int, str],
    ) -> None:
        for node, slot in places:
            if self._plain[slot]:
                values[slot] = numbers[node]
                continue
            try:
                values[slot] = as_addressed(numbers[node], kinds[node], self._addresses[slot])
            except ValueError as error:
                refusals[slot] = str(error)

    def _take_results(
        self,
        places: list[tuple[int, int]],
        results: Sequence[ua.DataValue],
        values: list[float],
        refusals: dict[int, str],
    ) -> None:
        for node, slot in places:
            if self._plain[slot] and type(value := good_value(results[node])) in NUMBER_TYPES:
                values[slot] = value
                continue
            try:
                values[slot] = pick(results[node], self._addresses[slot], self._layouts.get(slot))
            except ValueError as error:
                refusals[slot] = str(error)

    async def write(self, values: Mapping[int, float]) -> dict[int, str]:
        """Write raw numbers in each node's own type, and return why each refused slot was refused."""
        refusals: dict[int, str] = {}
        items: dict[int, ua.WriteValue] = {}
        for slot, value in values.items():
            try:
                items[slot] = await self._write_item(slot, value)
            except (ValueError, RequestRefusedError) as error:
                refusals[slot] = str(error)
        for slots in _batches(list(items), self._max_write):
            refusals |= await self._write_batch(slots, [items[slot] for slot in slots])
        return refusals

    async def close(self) -> None:
        await self._client.log_out(discard_unsent=self._write_unanswered)

    async def _ask(self, query: Query) -> list[ua.DataValue]:
        with _service_faults():
            return query.decode(await self._client.send_query(query))

    async def _attribute(self, slots: list[int], attribute: ua.AttributeIds) -> list[ua.DataValue]:
        """One attribute of each slot's node."""
        results = []
        for batch in _batches(slots, self._max_read):
            results += await self._ask(Query([self._nodes[slot] for slot in batch], attribute))
        return results

    async def _find_nodes(self) -> None:
        # One at a time, since the limit on a read is not known yet.
        answers = [await self._ask(Query([ua.NodeId(fact)])) for fact in _SERVER_FACTS]
        namespaces, max_read, max_write = [good_value(results[0]) for results in answers]
        self._max_read, self._max_write = max_read or 0, max_write or 0
        for slot, address in enumerate(self._addresses):
            if (node := node_id(address, self._device, namespaces or [])) is None:
                self._unresolved[slot] = "the server does not have its namespace"
            else:
                self._nodes[slot] = node
        if not self._nodes:
            raise LinkError(f"the server lacks the namespace; it has {', '.join(namespaces or ['none'])}")

    async def _load_layouts(self) -> None:
        slots = [slot for slot in self._nodes if self._addresses[slot].member]
        encodings: dict[ua.NodeId, StructureLayout | ua.VariantType] = {}
        for slot, result in zip(slots, await self._attribute(slots, ua.AttributeIds.DataType), strict=True):
            if (data_type := good_value(result)) is None:
                continue  # reading the node will say what is wrong with it
            try:
                if data_type not in encodings:
                    with _service_faults():
                        encodings[data_type] = await encoding_of(self._client, data_type)
            except (ValueError, RequestRefusedError) as error:
                self._unresolved[slot] = f"{error}; give the member's own node instead"
            else:
                if isinstance(encoding := encodings[data_type], StructureLayout):
                    self._layouts[slot] = encoding

    def _plan_reads(self) -> None:
        """Read each node once, however many bits, elements or members of it are used."""
        slots_of: dict[ua.NodeId, list[int]] = {}
        for slot, node in self._nodes.items():
            if slot not in self._unresolved:
                slots_of.setdefault(node, []).append(slot)
        for nodes in _batches(list(slots_of), self._max_read):
            places = [(position, slot) for position, node in enumerate(nodes) for slot in slots_of[node]]
            is_of_numbers = not any(self._addresses[slot].path for _, slot in places)
            self._reads.append(_ScanRead(Query(nodes), places, is_of_numbers))

    async def _describe(self, slots: list[int]) -> None:
        """Fill `write_targets` with the type and the access rights of each slot's node."""
        data_types = await self._attribute(slots, ua.AttributeIds.DataType)
        levels = await self._attribute(slots, ua.AttributeIds.AccessLevel)
        user_levels = await self._attribute(slots, ua.AttributeIds.UserAccessLevel)
        for slot, data_type, level, user_level in zip(slots, data_types, levels, user_levels, strict=True):
            refusal = _access_refusal(good_value(level), good_value(user_level))
            try:
                kind = await self._write_type(slot, good_value(data_type))
            except ValueError as error:
                self.write_targets[slot] = WriteTarget("unknown", -math.inf, math.inf, False, str(error))
            else:
                whole = kind not in FLOAT_TYPES
                self.write_targets[slot] = WriteTarget(kind.name, *TYPE_RANGES[kind], whole, refusal)

    async def _write_type(self, slot: int, data_type: ua.NodeId | None = None) -> ua.VariantType:
        """The type in which to write a slot, or a ValueError if its node takes no number."""
        if slot in self._write_types:
            return self._write_types[slot]
        address = self._addresses[slot]
        kind = next((kind for kind in TYPE_RANGES if data_type == ua.NodeId(kind.value)), None)
        if address.index is not None:
            await self._require_index_ranges(slot)
        if kind is None:
            # An enumeration or a vendor's subtype: the present value shows how it is encoded.
            (present,) = await self._attribute([slot], ua.AttributeIds.Value)
            pick(present, address)
            kind = present.Value.VariantType if present.Value else None
        if kind not in TYPE_RANGES:
            raise ValueError("the node's type is not a number")
        self._write_types[slot] = kind
        return kind

    async def _require_index_ranges(self, slot: int) -> None:
        """Raise a ValueError unless the server can address one element of the slot's array.

        A server that ignores index ranges would replace the whole array by the one element written.
        """
        query = Query([self._nodes[slot]], index_range=str(self._addresses[slot].index))
        (result,) = await self._ask(query)
        element = good_value(result)
        if not (isinstance(element, list) and len(element) == 1):
            raise ValueError("the server does not give this element by itself, so it cannot be written")

    async def _write_item(self, slot: int, value: float) -> ua.WriteValue:
        if slot in self._unresolved:
            raise ValueError(self._unresolved[slot])
        content = variant(value, await self._write_type(slot))
        item = ua.WriteValue(NodeId=self._nodes[slot], AttributeId=ua.AttributeIds.Value)
        if (index := self._addresses[slot].index) is not None:
            item.IndexRange = str(index)
            content = ua.Variant([content.Value], content.VariantType)
        # Several servers refuse a write that carries a timestamp or a status.
        item.Value = ua.DataValue(content, StatusCode=None)
        return item

    async def _write_batch(self, slots: list[int], items: list[ua.WriteValue]) -> dict[int, str]:
        self._write_unanswered = True
        try:
            with _service_faults():
                statuses = await self._client.write_items(items)
        except RequestRefusedError as error:
            refusals = dict.fromkeys(slots, str(error))
        else:
            outcomes = zip(slots, statuses, strict=True)
            refusals = {slot: status.name for slot, status in outcomes if not status.is_good()}
        self._write_unanswered = False
        return refusals


@contextmanager
def _service_faults() -> Iterator[None]:
    """Turn a ServiceFault that leaves the session usable into a RequestRefusedError."""
    try:
        yield
    except ua.UaStatusCodeError as error:
        if error.code in _SESSION_ENDED:
            raise
        raise RequestRefusedError(ua.StatusCode(error.code).name) from None


def _access_refusal(level: int | None, user_level: int | None) -> str | None:
    may_write = ua.AccessLevel.CurrentWrite.mask
    if level is not None and not level & may_write:
        return "the node is read-only"
    if user_level is not None and not user_level & may_write:
        return "this user may not write the node"
    return None


def _batches(items: list[Item], limit: int) -> Iterator[list[Item]]:
    size = limit or len(items) or 1
    return (items[start : start + size] for start in range(0, len(items), size))
