"""Prometheus metrics, worked out at each scrape. A value that is not known has no sample."""

from collections.abc import Iterator, Mapping
from typing import Any, get_args

import numpy as np
from prometheus_client import CollectorRegistry, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from smr_edge.api.status import StatusView
from smr_edge.core.decision import Phase, Priority
from smr_edge.core.findings import MarginStatus
from smr_edge.runtime.scan import Runtime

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
    def __init__(self, runtime: Runtime, view: StatusView) -> None:
        self._runtime, self._view = runtime, view
        self._registry = CollectorRegistry()
        self._registry.register(self)
        ProcessCollector(registry=self._registry)

    def page(self) -> bytes:
        return generate_latest(self._registry)

    def collect(self) -> Iterator[Metric]:
        status = self._view.status()
        yield from self._scan(status)
        yield from _supervision(status)
        yield from _margins(status["margins"])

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
        good = {name: reading["quality"] == "good" for name, reading in status["channels"].items()}
        yield _gauge("channel_good", "1 while the reading is good.", ("channel",), good)


def _supervision(status: dict[str, Any]) -> Iterator[Metric]:
    alarms = status["alarms"]
    states = {phase: phase == status["state"] for phase in get_args(Phase)}
    yield _gauge("state", "1 for the supervisor's state.", ("state",), states)
    yield _single("autonomous", "1 while set points are written.", status["authority"] == "autonomous")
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
