"""The process image as OPC UA variables."""

import asyncio
import math
import socket
from collections.abc import Awaitable, Callable
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from asyncua import Server, ua
from asyncua.common.callback import CallbackType, ServerItemCallback
from asyncua.server.address_space import AttributeService
from asyncua.server.binary_server_asyncio import OPCUAProtocol

from smr_edge.config.fieldbus import Device, parse_node
from smr_edge.fieldbus.opcua import node_id, variant
from smr_sim.servers.image import Image, point_name
from smr_sim.servers.wire import Wire, accept

_TYPES = {
    "bool": ua.VariantType.Boolean,
    "float32": ua.VariantType.Float,
    "float64": ua.VariantType.Double,
    "int16": ua.VariantType.Int16,
    "uint16": ua.VariantType.UInt16,
    "int32": ua.VariantType.Int32,
    "uint32": ua.VariantType.UInt32,
}
_GOOD = ua.StatusCode()
_PUBLISH_S = 0.1


class _Points(AttributeService):
    """Answers for the plant's points straight from the image; the library's store would accept a NaN."""

    def __init__(self, server: Server, image: Image, slots: dict[ua.NodeId, int]) -> None:
        super().__init__(server.iserver.aspace)
        self._image, self._slots = image, slots
        self._types = [_TYPES[tag.address.type] for tag in image.tags]

    def value(self, slot: int, stamp: datetime | None) -> ua.DataValue:
        number = self._image.numbers()[slot]
        if not math.isnan(number):
            with suppress(ValueError):
                return ua.DataValue(variant(number, self._types[slot]), _GOOD, stamp)
        return ua.DataValue(None, ua.StatusCode(ua.StatusCodes.BadSensorFailure), stamp)

    def slot_of(self, item: ua.ReadValueId | ua.WriteValue) -> int | None:
        plain = item.AttributeId == ua.AttributeIds.Value and not item.IndexRange
        return self._slots.get(item.NodeId) if plain else None

    def read(self, params: ua.ReadParameters, *args: Any, **kwargs: Any) -> list[ua.DataValue]:
        stamp = None if params.TimestampsToReturn == ua.TimestampsToReturn.Neither else datetime.now(UTC)
        results = []
        for item in params.NodesToRead:
            if (slot := self.slot_of(item)) is None:
                one = ua.ReadParameters(params.MaxAge, params.TimestampsToReturn, [item])
                results += super().read(one, *args, **kwargs)
            else:
                results.append(self.value(slot, stamp))
        return results

    async def write(self, params: ua.WriteParameters, *args: Any, **kwargs: Any) -> list[ua.StatusCode]:
        accepted: dict[int, float] = {}
        results = []
        for item in params.NodesToWrite:
            if item.NodeId in self._slots:
                results.append(ua.StatusCode(self._judge(item, accepted)))
            else:
                results += await super().write(ua.WriteParameters([item]), *args, **kwargs)
        self._image.write(accepted)
        return results

    def _judge(self, item: ua.WriteValue, accepted: dict[int, float]) -> int:
        slot, given = self.slot_of(item), item.Value.Value
        if slot is None or not self._image.writable[slot]:
            return ua.StatusCodes.BadNotWritable
        if given is None or given.VariantType != self._types[slot] or given.is_array:
            return ua.StatusCodes.BadTypeMismatch
        if item.Value.StatusCode is not None and not item.Value.StatusCode.is_good():
            return ua.StatusCodes.BadWriteNotSupported
        if (value := self._image.accepted(slot, given.Value)) is None:
            return ua.StatusCodes.BadOutOfRange
        accepted[slot] = value
        return ua.StatusCodes.Good


class OpcUaServer(Server):
    """Anonymous and unencrypted, with no administrator. It accepts its connections through the wire."""

    def __init__(self, image: Image, device: Device, begin_scan: Callable[[], Awaitable[None]]) -> None:
        super().__init__()
        self._image, self._device, self._begin_scan = image, device, begin_scan
        self._slots: dict[ua.NodeId, int] = {}
        self._points = _Points(self, image, self._slots)
        self._clients: list[OPCUAProtocol] = []
        self._closing: list[asyncio.Task[Any]] = []

    async def serve(self, listener: socket.socket, url: str, wire: Wire) -> asyncio.Server:
        self.name = "smr-edge simulator"
        await self.init()
        await self.set_application_uri("urn:smr-edge:simulator")
        self.set_endpoint(url)
        self.set_security_policy([ua.SecurityPolicyType.NoSecurity])
        self.set_identity_tokens([ua.AnonymousIdentityToken])
        self.allow_remote_admin(False)
        await self._add_points()
        self.iserver.attribute_service = self._points
        self.subscribe_server_callback(CallbackType.PreRead, self._on_read)
        await self._setup_server_nodes()
        await self.iserver.start()
        return await accept(listener, wire, self._new_protocol)

    async def publish(self) -> None:
        """Keep subscribers, such as a SCADA system, up to date. Reads do not need it."""
        while True:
            await asyncio.sleep(_PUBLISH_S)
            self._closing[:] = [task for task in self._closing if not task.done()]
            if self.iserver.subscription_service.subscriptions:
                await self._store_values()

    async def finish(self) -> None:
        await asyncio.gather(*self._closing, return_exceptions=True)
        await self.iserver.stop()

    def _new_protocol(self) -> OPCUAProtocol:
        return OPCUAProtocol(self.iserver, self._policies, self._clients, self._closing, self.limits)

    async def _on_read(self, event: ServerItemCallback, _: object) -> None:
        items = event.request_params.NodesToRead
        if event.is_external and self._image.identity_slot in map(self._points.slot_of, items):
            await self._begin_scan()

    async def _store_values(self) -> None:
        stamp = datetime.now(UTC)
        for node, slot in self._slots.items():
            await self.iserver.aspace.write_attribute_value(
                node, ua.AttributeIds.Value, self._points.value(slot, stamp)
            )

    async def _add_points(self) -> None:
        tags = {slot: tag for slot, tag in enumerate(self._image.tags) if tag.address.node}
        for uri in sorted(
            {parse_node(tag.address.node or "")[0] or self._device.namespace for tag in tags.values()},
            key=str,
        ):
            await self.register_namespace(uri or "")
        namespaces = await self.get_namespace_array()
        folder = await self.nodes.objects.add_folder(1, "Plant")
        for slot, tag in tags.items():
            node = node_id(tag.address, self._device, namespaces)
            if node is None or node in self._slots:
                continue
            name = ua.QualifiedName(point_name(tag), node.NamespaceIndex)
            variable = await folder.add_variable(node, name, variant(0, _TYPES[tag.address.type]))
            await variable.set_writable(self._image.writable[slot])
            self._slots[node] = slot
        await self._store_values()
