"""The shipped validation, detection and symptoms, run on many recorded runs side by side."""

from collections import Counter
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from smr_edge.config.controller import Config, load_config
from smr_edge.core.frame import Floats, Quality
from smr_edge.diagnosis.detection.detector import Detector
from smr_edge.diagnosis.symptoms import Symptoms
from smr_edge.diagnosis.validation.validator import Validator


def watch(
    config: Config, times_s: Floats, values: Floats, period_s: float
) -> Iterator[tuple[NDArray[np.bool_], Detector]]:
    """After each row of `values` (rows, runs, channels), yields the failed sensors and the detector."""
    runs = values.shape[1]
    validator = Validator(config.plant, config.diagnosis, period_s, runs)
    detector = Detector(config.plant, config.diagnosis, period_s, runs)
    for time_s, row in zip(times_s.tolist(), values, strict=True):
        readings = np.ascontiguousarray(row.T)
        checked, quality, failures = validator.check(
            time_s, readings, np.isnan(readings) * np.uint8(Quality.BAD)
        )
        detector.advance(time_s, checked, quality)
        yield np.zeros(readings.shape, bool) if failures is None else failures > 0, detector


def count_alarms(times_s: Floats, values: Floats, period_s: float) -> dict[str, float]:
    """How many sensor failures and anomaly events began, in all and by name."""
    config = load_config(None)
    channels = list(config.plant.channel_index)
    counts = Counter({"sensor_failed": 0, "anomaly_events": 0})
    before: dict[str, NDArray[np.bool_]] = {}
    for failed, detector in watch(config, times_s, values, period_s):
        kinds = (
            ("sensor_failed", channels, failed),
            ("anomaly_events", detector.sources, detector.alarms.active),
        )
        for kind, names, active in kinds:
            for row in np.nonzero(active & ~before.get(kind, np.False_))[0]:
                counts.update([kind, f"{kind}:{names[row]}"])
            before[kind] = active
    return {**counts, "hours": values.shape[0] * values.shape[1] * period_s / 3600}


def count_symptoms(values: Floats, setpoints: Floats, period_s: float) -> dict[str, float]:
    """In how many runs each symptom showed. Both arrays are (rows, runs, variables)."""
    config = load_config(None)
    symptoms = Symptoms(config.plant, config.diagnosis, period_s, values.shape[1])
    shown = symptoms.present
    for row, demands in zip(values, setpoints, strict=True):
        symptoms.advance(period_s, np.vstack([row.T, demands.T]))
        shown |= symptoms.present
    counts = zip(config.diagnosis.symptoms, shown.sum(axis=1).tolist(), strict=True)
    return {f"runs_with_symptom:{name}": count for name, count in counts}
