"""Devices, and the addresses of points on them."""

import re
from typing import Literal, NamedTuple, Self
from urllib.parse import urlsplit

from pydantic import Field, field_validator, model_validator

from smr_edge.config.schema import Name, RelativePath, Schema
from smr_edge.core.units import conversion

Table = Literal["input", "holding", "coil", "discrete"]
Type = Literal["bool", "int16", "uint16", "int32", "uint32", "float32", "float64"]
Order = Literal["ABCD", "CDAB", "BADC", "DCBA"]  # the bytes on the wire; A is the most significant
Protocol = Literal["opcua", "modbus", "rtu", "rtu_tcp"]

BIT_TABLES = ("coil", "discrete")
_SCHEMES: dict[str, Protocol] = {
    "opc.tcp": "opcua",
    "modbus": "modbus",
    "modbus-rtu": "rtu",
    "modbus-rtu+tcp": "rtu_tcp",
}
_URL_FORMS = "opc.tcp://HOST:PORT, modbus://HOST:PORT, modbus-rtu:///dev/PORT or modbus-rtu+tcp://HOST:PORT"
_MEMBER_NAME = r"[^.\[\]]+"
_MEMBER_STEP = rf"{_MEMBER_NAME}(\[\d{{1,9}}\])?"  # such as Temperature or Temperatures[2]
_NODE = re.compile(r"(?:nsu=(?P<namespace>[^;]+);)?(?:(?P<kind>[sigb])=)?(?P<identifier>.+)")
_NODE_IDENTIFIERS = {
    "i": r"\d{1,9}|[0-3]\d{9}",
    "g": r"[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}",
    "b": r"([A-Za-z0-9+/]{4})*([A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?",
}


class Endpoint(NamedTuple):
    """The parts of a device's URL."""

    protocol: Protocol
    host: str  # or the serial port's path
    port: int


def parse_url(url: str) -> Endpoint:
    """Split a device's URL and fill in its protocol's usual port. Raises a ValueError for any other form."""
    if "@" in url:
        raise ValueError("a URL may not hold credentials; use credentials_file or credentials_env")
    try:
        parts = urlsplit(url)
        protocol, port = _SCHEMES[parts.scheme], parts.port
    except (KeyError, ValueError):
        raise ValueError(f"{url!r} is not {_URL_FORMS}") from None
    # `surplus` is any part that this protocol's URLs may not have.
    if protocol == "rtu":
        host, surplus = parts.path, parts.netloc
    elif protocol == "opcua":
        host, surplus = parts.hostname or "", ""
    else:
        host, surplus = parts.hostname or "", parts.path.strip("/")
    if not host or surplus or parts.query or port == 0:
        raise ValueError(f"{url!r} is not {_URL_FORMS}")
    return Endpoint(protocol, host, port or (4840 if protocol == "opcua" else 502))


def parse_node(node: str) -> tuple[str | None, str]:
    """A node's own namespace URI, if it has one, and its identifier, such as `s=Power` or `i=17`."""
    match = _NODE.fullmatch(node)
    if node.startswith("ns="):
        raise ValueError(
            "a namespace index can change when the server restarts; "
            "leave out 'ns=N;' and give the URI as the device's namespace"
        )
    if not match or not re.fullmatch(_NODE_IDENTIFIERS.get(match["kind"], ".+"), match["identifier"]):
        raise ValueError(f"{node!r} is not a node id such as s=Reactor.Power or i=1001")
    return match["namespace"], f"{match['kind'] or 's'}={match['identifier']}"


class Address(Schema):
    """Where a point is on its device, and how its raw number is scaled.

    A point may have both an OPC UA node and a Modbus register; its device's URL decides which is used.
    """

    device: Name | None = None  # the first device when not given
    node: str | None = None
    table: Table = "holding"
    offset: int | None = Field(None, ge=0, le=65535)  # zero-based
    type: Type = "float32"
    order: Order | None = None  # the device's when not given
    bit: int | None = Field(None, ge=0, le=63)  # of a register or an integer node; 0 is the least significant
    index: int | None = Field(None, ge=0, lt=2**31)  # one element of an array node, from 0
    member: str | None = Field(None, max_length=400)  # of a structure node, such as Motor.Temperatures[2]
    scale: float = 1.0  # scale * raw + bias is the value in `unit`
    bias: float = 0.0
    unit: str | None = None  # the device's unit, where it differs from the point's

    @model_validator(mode="before")
    @classmethod
    def _bits_are_bool(cls, given: object) -> object:
        if isinstance(given, dict) and (given.get("table") in BIT_TABLES or given.get("bit") is not None):
            return {"type": "bool"} | given
        return given

    @field_validator("node")
    @classmethod
    def _node_id(cls, node: str | None) -> str | None:
        if node is not None:
            parse_node(node)
        return node

    @field_validator("member")
    @classmethod
    def _member_path(cls, member: str | None) -> str | None:
        if member is not None and not re.fullmatch(rf"{_MEMBER_STEP}(\.{_MEMBER_STEP})*", member):
            raise ValueError(f"{member!r} is not a member such as Speed, Motor.Speed or Temperatures[2]")
        return member

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.scale == 0:
            raise ValueError("scale may not be 0")
        if self.type != "bool" and (self.table in BIT_TABLES or self.bit is not None):
            raise ValueError(f"one bit cannot hold a {self.type}")
        if self.bit is not None and self.table in BIT_TABLES:
            raise ValueError(f"bit picks from a register, and the {self.table} table has none")
        if self.offset is not None and (self.bit or 0) > 15:
            raise ValueError(f"a register has bits 0 to 15, and no bit {self.bit}")
        if self.node is None and self.path:
            raise ValueError("index and member pick from an OPC UA node, but there is no node")
        if (self.offset or 0) + self.width > 65536:
            raise ValueError(f"a {self.type} at offset {self.offset} runs past the last register")
        return self

    @property
    def width(self) -> int:
        """How many registers or bits the point takes."""
        if self.type == "bool":
            return 1
        bits = int(self.type[-2:])  # as in int16 or float32
        return bits // 16

    @property
    def path(self) -> tuple[int | str, ...]:
        """The array indexes and member names that lead from the node's value to the point."""
        steps: list[int | str] = [] if self.index is None else [self.index]
        for step in self.member.split(".") if self.member else ():
            name, _, index = step.removesuffix("]").partition("[")
            steps += [name, int(index)] if index else [name]
        return tuple(steps)

    @property
    def has_known_type(self) -> bool:
        """False for an address with only a node and no `type`: the server alone knows that node's type."""
        return self.offset is not None or "type" in self.model_fields_set

    def holds(self, raw: float) -> bool:
        """Whether a whole-number type is wide enough for this raw number."""
        if self.type.startswith("float"):
            return True
        count = 2 if self.type == "bool" else 2 ** (16 * self.width)
        lowest = -count // 2 if self.type.startswith("int") else 0
        return lowest <= round(raw) < lowest + count

    def scaling(self, unit: str | None = None) -> tuple[float, float]:
        """The gain and bias from the raw number to a value in `unit`."""
        gain, bias = conversion(self.unit, unit) if self.unit and unit is not None else (1.0, 0.0)
        return gain * self.scale, gain * self.bias + bias


class Security(Schema):
    """The settings of a secured OPC UA channel to one server. The box's certificate is made on first use."""

    server_certificate: RelativePath
    mode: Literal["sign", "sign_and_encrypt"] = "sign_and_encrypt"
    policy: Literal["Basic256Sha256", "Aes128Sha256RsaOaep", "Aes256Sha256RsaPss"] = "Basic256Sha256"
    certificate: RelativePath
    private_key: RelativePath
    credentials_file: RelativePath | None = None  # holds USER:PASSWORD
    credentials_env: Name | None = None  # the variable that does

    @model_validator(mode="before")
    @classmethod
    def _default_paths(cls, given: object) -> object:
        # As given values they are placed beside the file, and stay there when the configuration is copied.
        defaults = {"certificate": "pki/smr-edge.der", "private_key": "pki/smr-edge.key"}
        return defaults | given if isinstance(given, dict) else given

    @model_validator(mode="after")
    def _credentials_protected(self) -> Self:
        if self.credentials_file and self.credentials_env:
            raise ValueError("give credentials_file or credentials_env, not both")
        if (self.credentials_file or self.credentials_env) and self.mode == "sign":
            raise ValueError("credentials need mode: sign_and_encrypt")
        return self


class Device(Schema):
    """One PLC, gateway unit or instrument, and the settings of the link to it."""

    url: str
    life_counter: Address | None = None
    life_period_s: float = Field(0.1, gt=0)  # the counter changes at least this often
    identity: Address | None = None  # for a device that takes set points but not the handshake
    timeout_s: float | None = Field(None, gt=0, le=60)  # silence after which the connection is reopened
    poll_s: float | None = Field(None, gt=0, le=60)  # for a device too slow to answer every scan
    # OPC UA
    namespace: str | None = None
    security: Security | None = None
    # Modbus
    unit_id: int = Field(1, ge=0, le=255)
    order: Order = "ABCD"
    max_read_registers: int = Field(125, ge=1, le=125)
    max_write_registers: int = Field(123, ge=1, le=123)
    max_gap: int = Field(0, ge=0, le=123)  # unmapped registers or bits that one read may span
    single_writes: bool = False  # use functions 6 and 5 without trying 16 and 15 first
    connect_pause_s: float = Field(0.0, ge=0, le=60)  # between connecting and the first request
    request_pause_s: float = Field(0.0, ge=0, le=10)  # between a reply and the next request
    own_connection: bool = False  # do not share a TCP connection with the devices that have the same URL
    # Modbus RTU, with the defaults of the serial line specification
    baud: int = Field(19200, ge=300, le=4_000_000)
    parity: Literal["none", "even", "odd"] = "even"
    stop_bits: Literal[1, 2] | None = None  # see serial_stop_bits

    @field_validator("url")
    @classmethod
    def _known_url(cls, url: str) -> str:
        parse_url(url)
        return url

    @model_validator(mode="after")
    def _fits_protocol(self) -> Self:
        if self.security and self.endpoint.protocol != "opcua":
            raise ValueError("security is configured, but Modbus has none")
        if self.endpoint.protocol == "rtu" and not 1 <= self.unit_id <= 247:
            raise ValueError("on a serial line unit_id is 1 to 247")
        if self.endpoint.protocol == "rtu" and self.own_connection:
            raise ValueError("own_connection is for TCP; the devices on a serial port always share it")
        return self

    @property
    def serial_stop_bits(self) -> int:
        """The stop bits in use. By the specification, a second one takes the place of the parity bit."""
        return self.stop_bits or (2 if self.parity == "none" else 1)

    @property
    def endpoint(self) -> Endpoint:
        return parse_url(self.url)

    def check(self, address: Address, written: bool) -> None:
        """Raise a ValueError if this device's protocol cannot reach the address."""
        if self.endpoint.protocol == "opcua":
            self._check_node(address, written)
        else:
            self._check_registers(address, written)

    def _check_node(self, address: Address, written: bool) -> None:
        if address.node is None:
            raise ValueError("needs a node, because its device speaks OPC UA")
        if not (self.namespace or parse_node(address.node)[0]):
            raise ValueError("needs a namespace URI: set `namespace` on its device")
        if address.offset is None and (address.order or address.table != "holding"):
            key = "order" if address.order else "table"
            raise ValueError(f"has the Modbus key {key} but no offset, and OPC UA would ignore it")
        if written and (address.bit is not None or address.member):
            # Writing the whole value back could undo what the PLC has changed in it meanwhile.
            raise ValueError("is written, so it needs a node or an array element, not a bit or a member")

    def _check_registers(self, address: Address, written: bool) -> None:
        if address.offset is None:
            raise ValueError("needs an offset, because its device speaks Modbus")
        if written and (address.table in ("input", "discrete") or address.bit is not None):
            raise ValueError("is written, so it must be a coil or whole holding registers")
        if written and self.single_writes and address.width > 1:
            raise ValueError(f"is a {address.type}, but with single_writes a value must fit one register")
        longest = (
            min(self.max_read_registers, self.max_write_registers) if written else self.max_read_registers
        )
        if address.width > longest:
            raise ValueError(f"is a {address.type}, which is longer than its device's longest request")


class HandshakePoints(Schema):
    """The addresses of the handshake, which the controller needs before it may write. See docs/plc.md."""

    identity: Address
    remote: Address
    controller_id: Address
    heartbeat: Address
    clock: Address | None = None
    clock_tick_s: float = Field(0.1, gt=0)
