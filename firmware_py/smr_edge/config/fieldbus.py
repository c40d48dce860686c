"""Devices, and the addresses of points on them."""

from typing import Literal

from pydantic import Field

from smr_edge.config.schema import Name, Schema


class Address(Schema):
    """A point may have an OPC UA node and a Modbus register; its device's URL decides which is used."""

    device: Name | None = None  # the first device when not given
    node: str | None = None
    table: Literal["input", "holding", "coil", "discrete"] = "holding"
    offset: int | None = Field(None, ge=0, le=65535)  # zero-based
    type: Literal["bool", "int16", "uint16", "int32", "uint32", "float32", "float64"] = "float32"


class Device(Schema):
    url: str
    namespace: str | None = None
    life_counter: Address | None = None


class HandshakePoints(Schema):
    identity: Address
    remote: Address
    controller_id: Address
    heartbeat: Address
    clock: Address | None = None
    clock_tick_s: float = Field(0.1, gt=0)
