"""Whether a point can take what the controller will write to it, judged by what its device says of it."""

from smr_edge.config.plant import PlantConfig, Tag
from smr_edge.fieldbus.session import WriteTarget
from smr_edge.guard.setpoints import READBACK_TOLERANCE


def write_problem(plant: PlantConfig, tag: Tag, target: WriteTarget) -> str | None:
    """The first reason why writes to this tag would fail or have no effect, or None."""
    return target.refusal or range_problem(plant, tag, target) or _rounding_problem(plant, tag, target)


def range_problem(plant: PlantConfig, tag: Tag, target: WriteTarget) -> str | None:
    """Says so if the target's type cannot hold every value that may be written to the tag."""
    for value in plant.written_range(tag):
        raw = round(tag.raw(value)) if target.whole else tag.raw(value)
        if not target.lowest <= raw <= target.highest:
            return f"{value:g} does not fit the node's type, {target.type_name}"
    return None


def _rounding_problem(plant: PlantConfig, tag: Tag, target: WriteTarget) -> str | None:
    """Says so if a ramp would stall because the guard does not know that the node rounds it."""
    if tag.role != "setpoint" or not target.whole:
        return None
    index = plant.setpoint_index[tag.name]
    setpoint, step = plant.setpoints[index], abs(tag.gain)
    known_rounding = plant.resolutions[index].rounding(tag.bias)
    allowed = READBACK_TOLERANCE * (setpoint.high - setpoint.low) + known_rounding
    if setpoint.discrete or step / 2 <= allowed:
        return None
    return (
        f"the node's type, {target.type_name}, holds whole numbers; give the set point resolution: {step:g}"
    )
