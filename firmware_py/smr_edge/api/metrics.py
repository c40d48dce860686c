"""Prometheus metrics, worked out at each scrape. A value that is not known has no sample."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any, get_args

import numpy as np
from prometheus_client import CollectorRegistry, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from smr_edge.api.status import StatusView, for_historian
from smr_edge.config.plant import PlantConfig
from smr_edge.core.decision import Phase, Priority
from smr_edge.core.findings import MarginStatus
from smr_edge.runtime.scan import Runtime

if TYPE_CHECKING:
    from smr_edge.api.mqtt import Publisher

_QUANTILES = (0.5, 0.99, 0.999)


def _gauge(name: str, meaning: str, labels: tuple[str, ...], samples: Mapping[Any, float | None]) -> Metric:
    family = GaugeMetricFamily(f"smr_{name}", meaning, labels=labels)
    for key, value in samples.items():
        if value is not None:
            family.add_metric(key if isinstance(key, tuple) else [key], float(value))
    return family


def _single(name: str, meaning: str, value: float | None) -> Metric:
    return _gauge(name, meaning, (), {(): value})


class Metrics:
    """The page `/metrics`, as a collector for prometheus_client."""

    def __init__(self, runtime: Runtime, view: StatusView, publisher: "Publisher | None") -> None:
        self._runtime, self._view, self._publisher = runtime, view, publisher
        self._registry = CollectorRegistry()
        self._registry.register(self)
        ProcessCollector(registry=self._registry)

    def page(self) -> bytes:
        return generate_latest(self._registry)

    def collect(self) -> Iterator[Metric]:
        """Every metric's present value. The library calls this at each scrape."""
        status = self._view.status()
        yield from self._scan(status)
        yield from _supervision(status)
        yield from _margins(status["margins"])
        yield from _points(status, self._runtime.session.controller.config.plant)
        if publisher := self._publisher:
            yield _single("mqtt_connected", "1 while the broker is connected.", publisher.connected)
            meaning = "The time of the newest sample that the broker has confirmed."
            yield _single("mqtt_sent_timestamp_seconds", meaning, publisher.sent_unix_s)

    def _scan(self, status: dict[str, Any]) -> Iterator[Metric]:
        runtime = self._runtime
        timing, latencies_s = runtime.timing, list(runtime.timing.latencies_s)
        yield CounterMetricFamily("smr_cycles", "Completed cycles.", timing.cycles)
        yield CounterMetricFamily(
            "smr_overruns", "Cycles that ended after the next was due.", timing.overruns
        )
        yield CounterMetricFamily("smr_link_reconnects", "Connections made anew.", runtime.bus.reconnects)
        quantiles = np.quantile(latencies_s, _QUANTILES) if latencies_s else ()
        samples = dict(zip(map(str, _QUANTILES), quantiles, strict=False))
        yield _gauge("cycle_seconds", "From read to write, in recent cycles.", ("quantile",), samples)
        yield _single("cycle_worst_seconds", "The longest cycle since the start.", timing.worst_s)
        yield _single("scanning", "1 while cycles complete.", status["scanning"])
        yield _single("journal_up", "1 while the journal is written.", not runtime.session.journal.failure)
        yield _gauge("link_up", "1 while the device gives fresh readings.", ("device",), status["links"])
        yield _single("cycle_timestamp_seconds", "The box's clock at the latest cycle.", status["unix_s"])


def _points(status: dict[str, Any], plant: PlantConfig) -> Iterator[Metric]:
    readings = {
        (point.name, point.unit): for_historian(status["channels"][point.name]) for point in plant.channels
    }
    for part, meaning in {"value": "A good reading.", "estimate": "Stands in for a failed sensor."}.items():
        samples = {labels: reading.get(part) for labels, reading in readings.items()}
        yield _gauge(f"channel_{part}", meaning, ("channel", "unit"), samples)
    good = {name: reading["quality"] == "good" for (name, _), reading in readings.items()}
    yield _gauge("channel_good", "1 while the reading is good.", ("channel",), good)
    qualities = {(name, reading["quality"]): 1 for (name, _), reading in readings.items()}
    yield _gauge("channel_quality", "1 for the reading's quality.", ("channel", "quality"), qualities)
    for part, meaning in {"plant": "What the plant follows.", "demand": "What passed the guard."}.items():
        samples = {
            (point.name, point.unit): status["setpoints"][point.name][part] for point in plant.setpoints
        }
        yield _gauge(f"setpoint_{part}", meaning, ("setpoint", "unit"), samples)


def _supervision(status: dict[str, Any]) -> Iterator[Metric]:
    alarms = status["alarms"]
    states = {phase: phase == status["state"] for phase in get_args(Phase)}
    yield _gauge("state", "1 for the supervisor's state.", ("state",), states)
    yield _single("autonomous", "1 while set points are written.", status["authority"] == "autonomous")
    following = bool(status["pair"] and status["pair"]["following"])
    yield _single("following", "1 while state and alarms are those of the other box of a pair.", following)
    yield _gauge("condition", "1 for the recognised condition.", ("condition",), {status["condition"]: 1})
    yield _single("confidence", "Of the recognised condition.", status["confidence"])
    yield _single("blocked_edges", "Edges that the planner may not use.", len(status["plan"]["blocked"]))
    counts = {level: sum(alarm["priority"] == level for alarm in alarms) for level in get_args(Priority)}
    yield _gauge("alarms", "Active alarms, shelved ones included.", ("priority",), counts)
    active = {(alarm["name"], alarm["priority"]): 1 for alarm in alarms}
    yield _gauge("alarm_active", "1 for each active alarm.", ("name", "priority"), active)


def _margins(margins: list[dict[str, Any]]) -> Iterator[Metric]:
    meanings = {"estimate": "The best estimate.", "bound": "The 95/95 bound.", "limit": "The limit."}
    for part, meaning in meanings.items():
        samples = {(margin["name"], margin["unit"]): margin[part] for margin in margins}
        yield _gauge(f"margin_{part}", meaning, ("margin", "unit"), samples)
    known = get_args(MarginStatus)
    statuses = {(m["name"], status): m["status"] == status for m in margins for status in known}
    yield _gauge("margin_status", "1 for the margin's status.", ("margin", "status"), statuses)
