"""A stage's own section of the controller file, under `stages`."""

from pydantic import ConfigDict, PositiveFloat

from smr_edge.config.schema import RelativePath, Schema


class StageSettings(Schema):
    """The keys that every such section may have. A stage adds its own keys in a subclass."""

    period_s: PositiveFloat = 1.0
    bundle: RelativePath | None = None  # for a stage that runs a trained model


class StageSection(StageSettings):
    """A section as it is read from the file. Its stage checks the other keys when it is built."""

    model_config = ConfigDict(extra="allow")
