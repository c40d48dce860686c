"""The body of `GET /api/plant`: all that the console needs to draw itself, and no fieldbus address."""

from smr_edge.api.history import SPANS_S
from smr_edge.api.status import plain
from smr_edge.config.console import MOST_TRENDS, ConsoleConfig
from smr_edge.config.controller import Config
from smr_edge.config.graph import GraphConfig, Node
from smr_edge.config.plant import PlantConfig
from smr_edge.runtime.scan import Runtime
from smr_edge.supervision.dispatch.targets import TargetReader


def describe(runtime: Runtime, console: ConsoleConfig, scripts: list[str]) -> dict[str, object]:
    """Describe the plant and the controller's limits. The page loads `scripts` beside its own."""
    controller = runtime.session.controller
    config = controller.config
    return {
        "name": config.plant.name,
        "period_s": config.period_s,
        "speed": config.period_s / runtime.wall_period_s,
        "may_write": controller.authority == "autonomous",
        "longest_shelve_s": config.supervision.longest_shelve_s,
        "longest_bypass_s": config.supervision.longest_bypass_s,
        "spans_s": SPANS_S,
        "most_trends": MOST_TRENDS,
        "channels": [point.model_dump(exclude={"address"}) for point in config.plant.channels],
        "setpoints": [point.model_dump(exclude={"address", "readback"}) for point in config.plant.setpoints],
        "limits": {name: limit.channel for name, limit in config.supervision.limits.items()},
        "normal": _normal_bands(config, console),
        "energy_unit": console.energy_unit or _energy_unit(config),
        "graph": config.graph and _graph(config.graph, config.plant),
        "dispatch": _dispatch(config),
        "console": console.model_dump(exclude={"normal", "energy_unit"}),
        "scripts": scripts,
    }


def _normal_bands(config: Config, console: ConsoleConfig) -> list[object]:
    """The console file's normal bands, and the alarm limits. An open end is None."""
    bands = [*console.normal, *config.supervision.limits.values()]
    return [plain(band.model_dump(include={"channel", "min", "max", "when"})) for band in bands]


def _energy_unit(config: Config) -> str | None:
    """Energy is a weighted sum of channels over hours, so a channel of weight 1 gives its unit."""
    for name, weight in config.supervision.costs.energy.items():
        if weight == 1:
            unit = config.plant.channels[config.plant.channel_index[name]].unit
            return f"{unit}h" if unit.endswith("W") else f"{unit}·h"
    return None


def _dispatch(config: Config) -> dict[str, object] | None:
    """The range of levels, and the channel that measures the output."""
    reader = TargetReader(config)
    if (levels := reader.levels) is None:
        return None
    return {
        "setpoint": levels.setpoint.name,
        "unit": levels.setpoint.unit,
        "low": levels.low,
        "high": levels.high,
        "levels": levels.named_points,
        "output": reader.output and reader.output.name,
        "output_unit": reader.output and reader.output.unit,
    }


def _graph(graph: GraphConfig, plant: PlantConfig) -> dict[str, object]:
    lowest_first = sorted(graph.nodes.items(), key=lambda item: _height(item[1], plant))
    return {
        "nodes": [
            {"name": name, "description": node.description, "condition": node.condition}
            for name, node in lowest_first
        ],
        "edges": [
            {"id": key, "from": edge.source, "to": edge.target} for key, edge in graph.edges_by_id.items()
        ],
    }


def _height(node: Node, plant: PlantConfig) -> float:
    """How far the point's set points go in the direction that uses up margin."""
    height = 0.0
    for point in plant.setpoints:
        share = (node.setpoints.get(point.name, point.low) - point.low) / (point.high - point.low)
        height += point.increase_sign * share
    return height
