"""The section of the controller file for its remote interfaces."""

from pydantic import Field

from smr_edge.config.schema import Schema


class ApiConfig(Schema):
    port: int = Field(8160, ge=0, le=65535)
