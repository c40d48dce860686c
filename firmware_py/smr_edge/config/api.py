"""The section of the controller file for its remote interfaces."""

import ipaddress
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from smr_edge.config.schema import RelativePath, Schema


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def _address(host: str) -> str:
    return "127.0.0.1" if host == "localhost" else str(ipaddress.ip_address(host))


Host = Annotated[str, AfterValidator(_address)]
Port = Annotated[int, Field(ge=0, le=65535)]  # 0 takes any free port


class Tls(Schema):
    certificate: RelativePath
    key: RelativePath


class ApiConfig(Schema):
    host: Host = "127.0.0.1"
    port: Port = 8160
    tls: Tls | None = None
    token_to_read: bool = False  # on loopback too; beyond it reading always needs a token
    log_format: Literal["auto", "json", "text"] = "auto"  # auto is text on a terminal

    @model_validator(mode="after")
    def _private_or_encrypted(self) -> Self:
        if not (self.tls or is_loopback(self.host)):
            raise ValueError(f"listening on {self.host} needs `tls`, with a `certificate` and a `key`")
        return self

    @property
    def open_to_read(self) -> bool:
        return is_loopback(self.host) and not self.token_to_read
