"""The anomalies of the balances, the learned estimates or both, along runs with one row a second."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from benchmarks.healthy_detectors import watch
from smr_edge.bundles.bundle import Bundle
from smr_edge.config.controller import Config
from smr_edge.core.findings import Anomaly
from smr_edge.core.frame import Floats
from smr_edge.diagnosis.estimation.monitor import EstimateMonitor
from smr_sim.pwr.reference import reference_plant

Log = list[tuple[float, tuple[Anomaly, ...]]]  # the standing anomalies, at each time that they changed
EndOf = Callable[[Log], float] | None  # given the log so far, the time at which watching may stop
_LOOKED_AT_EVERY_S = 5


def _note(log: Log, time_s: float, anomalies: tuple[Anomaly, ...]) -> bool:
    """Add to the log if more than a score has changed, and say so."""
    anomalies = tuple(each._replace(score=0.0) for each in anomalies)
    if has_changed := anomalies != (log[-1][1] if log else ()):
        log.append((time_s, anomalies))
    return has_changed


def onsets(log: Log) -> Iterator[tuple[float, Anomaly]]:
    """Each event as it was first raised."""
    before: set[str] = set()
    for time_s, anomalies in log:
        yield from ((time_s, each) for each in anomalies if each.source not in before)
        before = {each.source for each in anomalies}


def physical_logs(config: Config, runs: Sequence[Floats]) -> list[Log]:
    """The balances and models of a diagnosis file, on runs of one length."""
    values, logs = np.stack(runs, axis=1), [Log() for _ in runs]
    times_s = np.arange(1.0, len(values) + 1)
    for time_s, (_, detector) in zip(times_s.tolist(), watch(config, times_s, values, 1.0), strict=True):
        if time_s % _LOOKED_AT_EVERY_S == 0:
            for run, log in enumerate(logs):
                _note(log, time_s, detector.anomalies(run))
    return logs


def learned_log(bundle: Bundle, values: Floats, end_of: EndOf = None) -> Log:
    """The learned estimates alone."""
    return both_log(bundle, values, [], end_of)


def both_log(bundle: Bundle, values: Floats, physical: Log, end_of: EndOf = None) -> Log:
    """The learned estimates after the balances, whose log is given. A sensor that those blame is withheld."""
    monitor, log, changes, end_s = EstimateMonitor(bundle, 1.0), Log(), dict(physical), np.inf
    earlier: tuple[Anomaly, ...] = ()
    withheld = np.zeros(len(monitor.names))
    for time_s, readings in enumerate(values[:, bundle.columns_in(reference_plant())], 1):
        if time_s in changes:
            earlier = changes[time_s]
            blamed = [each.channels[0] for each in earlier if each.blame == "sensor"]
            withheld = np.where(np.isin(monitor.names, blamed), np.nan, 0.0)
        is_judged = monitor.sample(time_s, readings + withheld, not earlier)
        if is_judged and _note(log, time_s, earlier + monitor.anomalies()) and end_of:
            end_s = end_of(log)
        if time_s > end_s:
            break
    return log
