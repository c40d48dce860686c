"""The section of the controller file that names the other box of a pair."""

from typing import Self
from urllib.parse import urlsplit

from pydantic import model_validator

from smr_edge.config.api import is_loopback
from smr_edge.config.schema import RelativePath, Schema


class PeerConfig(Schema):
    """Where the other box listens, and how this one signs in there."""

    url: str
    token_file: RelativePath  # holds an operator's token of the other box
    ca_file: RelativePath | None = None  # trusted in place of the system's authorities

    @model_validator(mode="after")
    def _private_or_encrypted(self) -> Self:
        parts = urlsplit(self.url)
        has_extras = parts.username is not None or parts.query or parts.fragment
        if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0 or has_extras:
            raise ValueError("the url must read http://HOST:PORT or https://HOST:PORT")
        if parts.scheme == "http" and not is_loopback(parts.hostname):
            raise ValueError("beyond loopback a controller speaks https only")
        if parts.scheme == "http" and self.ca_file:
            raise ValueError("a certificate to trust needs an https url")
        return self
