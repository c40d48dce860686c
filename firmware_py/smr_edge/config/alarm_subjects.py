"""Which alarms a configuration can raise. An alarm is named "kind:subject"."""

from collections.abc import Iterable, Iterator

from smr_edge.config.controller import Config
from smr_edge.config.supervision import DEFAULT_RULES

Place = tuple[str | int, ...]  # the keys that lead to a setting, from the top of the controller file

_ABOUT_THE_PLANT = (
    "clock_stalled",
    "hold_expired",
    "local_control",
    "lowered_elsewhere",
    "run_back_expired",
    "run_back_limit",
    "shutdown_requested",
    "unknown_condition",
    "unlocated",
)


MISFIT_SOURCE = "estimates"  # the learned estimates' anomaly that no one channel explains


def estimate_source(channel: str) -> str:
    """The name under which a channel's comparison with its learned estimate is shown, and alarms."""
    return f"{channel}_estimate"


def anomaly_sources(config: Config) -> list[str]:
    """The balances, models and learned estimates, each of which can raise an anomaly."""
    sources = [*config.diagnosis.balances, *config.diagnosis.models]
    if "estimates" in config.stages:
        sources += [*map(estimate_source, config.plant.channel_index), MISFIT_SOURCE]
    return sources


def alarm_subjects(config: Config) -> dict[str, set[str]]:
    """For each kind of fact, the subjects that it can have here. A kind that is left out may have any."""
    plant, supervision, diagnosis = config.plant, config.supervision, config.diagnosis
    detectors = anomaly_sources(config)
    accidents = [*supervision.accidents, *supervision.hazards]
    findings = [*accidents, *supervision.limits, *diagnosis.symptoms]
    named: dict[tuple[str, ...], Iterable[str]] = {
        _ABOUT_THE_PLANT: ["plant"],
        ("trip", "limit", "symptom"): [],
        ("accident",): accidents,
        ("unconfirmed", "contradicted"): [*findings, *detectors],
        ("anomaly", "sensor_anomaly"): detectors,
        ("model_outside",): [*diagnosis.models, *{MISFIT_SOURCE}.intersection(detectors)],
        ("symptom_unknown",): diagnosis.symptoms,
        ("sensor_failed",): plant.channel_index,
        ("stale_input",): [*config.guard.fresh, *plant.setpoint_index],
        ("margin_exceeded", "margin_unknown"): config.margins.names,
        ("link_lost", "write_failed", "certificate_expiring"): plant.devices,
        ("no_route", "target_withheld", "kept_from_target"): [
            *(config.graph.nodes if config.graph else []),
            *([config.dispatch.setpoint] if config.dispatch else []),  # stands for every level
        ],
        ("step_failed",): config.graph.edges_by_id if config.graph else [],
        ("wrong_plant",): ["identity"],
        ("other_controller",): ["heartbeat"],
        ("peer_lost", "peer_differs", "standby_unfit"): ["peer"],
    }
    subjects = {kind: set(names) for kinds, names in named.items() for kind in kinds}
    for _, name, kind in limits_and_symptoms(config):
        if kind in subjects or kind not in DEFAULT_RULES:
            subjects.setdefault(kind, set()).add(name)
    return subjects


def limits_and_symptoms(config: Config) -> Iterator[tuple[Place, str, str]]:
    """The place, the name and the kind of each limit and symptom."""
    for name, limit in config.supervision.limits.items():
        yield ("supervision", "limits", name), name, limit.kind
    for name, symptom in config.diagnosis.symptoms.items():
        yield ("diagnosis", "symptoms", name), name, symptom.kind
