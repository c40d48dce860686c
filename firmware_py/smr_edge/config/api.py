"""The section of the controller file for its remote interfaces."""

import ipaddress
import socket
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, model_validator

from smr_edge.config.schema import RelativePath, Schema


def is_loopback(host: str) -> bool:
    """Whether only this machine can reach the address or name."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def _address(host: str) -> str:
    return "127.0.0.1" if host == "localhost" else str(ipaddress.ip_address(host))


Host = Annotated[str, AfterValidator(_address)]
Port = Annotated[int, Field(ge=0, le=65535)]  # 0 takes any free port


class Tls(Schema):
    """The files of a server's certificate and private key."""

    certificate: RelativePath
    key: RelativePath


class Webhook(Schema):
    """An address that is notified of each run-back and shutdown, and of each alarm that needs a person."""

    url: str
    token_file: RelativePath | None = None  # its content is sent as a bearer token
    ca_file: RelativePath | None = None  # trusted in place of the system's authorities

    @model_validator(mode="after")
    def _secrets_stay_private(self) -> Self:
        parts = urlsplit(self.url)
        if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
            raise ValueError("url must read http://HOST/PATH or https://HOST/PATH")
        if (self.token_file or parts.password) and parts.scheme == "http" and not is_loopback(parts.hostname):
            raise ValueError("a token or a password leaves the box only over https")
        if self.token_file and parts.username is not None:
            raise ValueError("give a token_file or a user in the url, not both")
        return self


class Mqtt(Schema):
    """The broker to which the journal's samples and events are published."""

    url: str
    topic: str = Field(
        default_factory=lambda: f"smr-edge/{socket.gethostname()}",
        max_length=200,
        pattern=r"^[^$+#/\p{C}][^+#/\p{C}]*(/[^+#/\p{C}]+)*$",
    )
    ca_file: RelativePath | None = None  # trusted in place of the system's authorities
    client: Tls | None = None  # for a broker that knows its clients by their certificates
    client_id: str | None = Field(None, pattern=r"^[!-~]{1,200}$")  # smr-edge-<controller id> when not given
    username: str | None = Field(None, max_length=200, pattern=r"^\P{C}+$")
    password_file: RelativePath | None = None

    @model_validator(mode="after")
    def _encrypted_beyond_loopback(self) -> Self:
        parts = urlsplit(self.url)
        has_more = "@" in parts.netloc or parts.path.strip("/") or parts.query or parts.fragment
        if parts.scheme not in ("mqtt", "mqtts") or not parts.hostname or parts.port == 0 or has_more:
            raise ValueError("url must read mqtts://HOST or mqtts://HOST:PORT")
        if not (self.encrypted or is_loopback(parts.hostname)):
            raise ValueError("data leave the box only over TLS: the url must begin with mqtts://")
        if not self.encrypted and (self.ca_file or self.client):
            raise ValueError("`ca_file` and `client` need a url that begins with mqtts://")
        if self.password_file and not self.username:
            raise ValueError("`password_file` needs a `username`")
        return self

    @property
    def encrypted(self) -> bool:
        return urlsplit(self.url).scheme == "mqtts"

    @property
    def address(self) -> tuple[str, int]:
        parts = urlsplit(self.url)
        return str(parts.hostname), parts.port or (8883 if self.encrypted else 1883)


class OpcUa(Schema):
    """A read-only server. With `security` it encrypts, and a client's password is a token."""

    host: Host = "127.0.0.1"
    port: Port = 4841
    security: Tls | None = None  # both files are made on first use


class ApiConfig(Schema):
    """The HTTP server, the log, and the optional webhook, MQTT broker and OPC UA server."""

    host: Host = "127.0.0.1"
    port: Port = 8160
    tls: Tls | None = None
    token_to_read: bool = False  # on loopback too; beyond it reading always needs a token
    log_format: Literal["auto", "json", "text"] = "auto"  # auto is text on a terminal
    console: RelativePath | None = None  # the mimic and the first trends; a generic layout without it
    webhook: Webhook | None = None
    mqtt: Mqtt | None = None
    opcua: OpcUa | None = None

    @model_validator(mode="after")
    def _private_or_encrypted(self) -> Self:
        if not (self.tls or is_loopback(self.host)):
            raise ValueError(f"listening on {self.host} needs `tls`, with a `certificate` and a `key`")
        if self.opcua is None or self.opcua.security:
            return self
        if self.token_to_read or not is_loopback(self.opcua.host):
            raise ValueError("beyond loopback, or with token_to_read, `opcua` needs `security`")
        return self

    @property
    def open_to_read(self) -> bool:
        """Whether reading needs no token."""
        return is_loopback(self.host) and not self.token_to_read
