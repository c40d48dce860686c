"""The controller file's section `dispatch`: how the plant follows a schedule or a demand signal."""

from pydantic import Field, PositiveFloat

from smr_edge.config.plant import PlantConfig
from smr_edge.config.schema import Schema

_DEFAULT_DEADBAND_SHARE = 0.005  # of the set point's range


class DispatchConfig(Schema):
    """Which set point a numeric target moves, and which channels give the output and the demand."""

    setpoint: str  # a number as a target is a value of this set point
    output: str | None = None  # the channel in whose unit a target may be given instead
    demand: str | None = None  # a channel that carries a target, in the set point's or the output's unit
    deadband: PositiveFloat | None = None  # in the set point's unit: smaller changes of demand are ignored
    output_settle_s: PositiveFloat = 60.0  # the output is judged by its mean over so long
    lead_share: float = Field(0.5, ge=0, le=1)  # of a scheduled move, this much is done before it is due

    def deadband_for(self, plant: PlantConfig) -> float:
        setpoint = plant.setpoints[plant.setpoint_index[self.setpoint]]
        return self.deadband or _DEFAULT_DEADBAND_SHARE * (setpoint.high - setpoint.low)
