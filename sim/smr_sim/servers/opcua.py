"""The process image as OPC UA variables."""

import asyncio
import re
import socket
from collections.abc import Awaitable, Callable
from datetime import UTC, datetime
from typing import Any

from asyncua import Server, ua
from asyncua.common.callback import CallbackType, ServerItemCallback
from asyncua.server.address_space import AttributeService
from asyncua.server.binary_server_asyncio import OPCUAProtocol

from smr_edge.config.fieldbus import Device, parse_node
from smr_edge.config.plant import Tag
from smr_edge.fieldbus.opcua_values import node_id
from smr_sim.servers.image import Image, point_name
from smr_sim.servers.opcua_nodes import PointNode
from smr_sim.servers.wire import Wire, accept

_GOOD = ua.StatusCode()
_PUBLISH_S = 0.1


class _ImageAttributes(AttributeService):
    """Answers for the plant's points straight from the image; the library's store would accept a NaN."""

    def __init__(self, server: Server, image: Image, variables: dict[ua.NodeId, PointNode]) -> None:
        super().__init__(server.iserver.aspace)
        self._image, self._variables = image, variables

    def value(
        self, variable: PointNode, stamp: datetime | None, index_range: str | None = None
    ) -> ua.DataValue:
        """A variable's present value, or the part of it that an index range such as `2` or `2:4` names."""
        try:
            content = variable.content(self._image.numbers())
        except ValueError:
            return ua.DataValue(None, ua.StatusCode(ua.StatusCodes.BadSensorFailure), stamp)
        if index_range:
            ends = re.fullmatch(r"(\d{1,9})(?::(\d{1,9}))?", index_range)
            part = []
            if ends and content.is_array:
                first, last = int(ends[1]), int(ends[2] or ends[1])
                part = content.Value[first : last + 1]
            if not part:
                return ua.DataValue(None, ua.StatusCode(ua.StatusCodes.BadIndexRangeNoData), stamp)
            content = ua.Variant(part, variable.kind)
        return ua.DataValue(content, _GOOD, stamp)

    def variable_of(self, item: ua.ReadValueId | ua.WriteValue) -> PointNode | None:
        """The plant's variable whose value the item names, if any."""
        return self._variables.get(item.NodeId) if item.AttributeId == ua.AttributeIds.Value else None

    def read(self, params: ua.ReadParameters, *args: Any, **kwargs: Any) -> list[ua.DataValue]:
        """Read the plant's variables from the image, and every other node from the library's store."""
        stamp = None if params.TimestampsToReturn == ua.TimestampsToReturn.Neither else datetime.now(UTC)
        results = []
        for item in params.NodesToRead:
            if (variable := self.variable_of(item)) is None:
                one = ua.ReadParameters(params.MaxAge, params.TimestampsToReturn, [item])
                results += super().read(one, *args, **kwargs)
            else:
                results.append(self.value(variable, stamp, item.IndexRange))
        return results

    async def write(self, params: ua.WriteParameters, *args: Any, **kwargs: Any) -> list[ua.StatusCode]:
        """Hand the accepted writes to the plant together, and return each write's status."""
        accepted: dict[int, float] = {}
        results = []
        for item in params.NodesToWrite:
            if item.NodeId in self._variables:
                results.append(ua.StatusCode(self._write_status(item, accepted)))
            else:
                results += await super().write(ua.WriteParameters([item]), *args, **kwargs)
        self._image.write(accepted)
        return results

    def _write_status(self, item: ua.WriteValue, accepted: dict[int, float]) -> int:
        """The status of one write. If it is Good, the value is added to `accepted`."""
        variable, given = self.variable_of(item), item.Value.Value
        slot = variable.slot_written_by(item.IndexRange) if variable else None
        if variable is None or slot is None or not self._image.writable[slot]:
            return ua.StatusCodes.BadNotWritable
        if (
            given is None
            or given.VariantType != variable.kind
            or bool(given.is_array) != bool(item.IndexRange)
        ):
            return ua.StatusCodes.BadTypeMismatch
        numbers = given.Value if given.is_array else [given.Value]
        if not numbers or len(numbers) > 1:
            return ua.StatusCodes.BadIndexRangeInvalid
        if item.Value.StatusCode is not None and not item.Value.StatusCode.is_good():
            return ua.StatusCodes.BadWriteNotSupported
        if (value := self._image.accepted(slot, numbers[0])) is None:
            return ua.StatusCodes.BadOutOfRange
        accepted[slot] = value
        return ua.StatusCodes.Good


class OpcUaServer(Server):
    """Serves the process image over OPC UA: anonymous, unencrypted, and with no administrator."""

    def __init__(self, image: Image, device: Device, begin_scan: Callable[[], Awaitable[None]]) -> None:
        super().__init__()
        self._image, self._device, self._begin_scan = image, device, begin_scan
        self._variables: dict[ua.NodeId, PointNode] = {}
        self._attributes = _ImageAttributes(self, image, self._variables)
        self._clients: list[OPCUAProtocol] = []
        self._closing: list[asyncio.Task[Any]] = []

    async def serve(self, listener: socket.socket, url: str, wire: Wire) -> asyncio.Server:
        """Build the address space, and accept connections on `listener`, subject to the wire's faults."""
        self.name = "smr-edge simulator"
        await self.init()
        await self.set_application_uri("urn:smr-edge:simulator")
        self.set_endpoint(url)
        self.set_security_policy([ua.SecurityPolicyType.NoSecurity])
        self.set_identity_tokens([ua.AnonymousIdentityToken])
        self.allow_remote_admin(False)
        await self._add_points()
        self.iserver.attribute_service = self._attributes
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
        variables = map(self._attributes.variable_of, event.request_params.NodesToRead)
        reads_identity = any(
            variable and self._image.identity_slot in variable.tags for variable in variables
        )
        if event.is_external and reads_identity:
            await self._begin_scan()

    async def _store_values(self) -> None:
        stamp = datetime.now(UTC)
        for node, variable in self._variables.items():
            value = self._attributes.value(variable, stamp)
            await self.iserver.aspace.write_attribute_value(node, ua.AttributeIds.Value, value)

    async def _add_points(self) -> None:
        tags = {slot: tag for slot, tag in enumerate(self._image.tags) if tag.address.node}
        uris = {parse_node(tag.address.node or "")[0] or self._device.namespace for tag in tags.values()}
        for uri in sorted(uris, key=str):
            await self.register_namespace(uri or "")
        namespaces = await self.get_namespace_array()
        tags_of: dict[ua.NodeId, dict[int, Tag]] = {}
        for slot, tag in tags.items():
            if (node := node_id(tag.address, self._device, namespaces)) is not None:
                tags_of.setdefault(node, {})[slot] = tag

        folder = await self.nodes.objects.add_folder(1, "Plant")
        zeros = [0.0] * len(self._image.tags)
        for node, its_tags in tags_of.items():
            variable = self._variables[node] = PointNode(its_tags)
            name = ua.QualifiedName(point_name(next(iter(its_tags.values()))), node.NamespaceIndex)
            added = await folder.add_variable(node, name, variable.content(zeros))
            await added.set_writable(any(self._image.writable[slot] for slot in its_tags))
        await self._store_values()
