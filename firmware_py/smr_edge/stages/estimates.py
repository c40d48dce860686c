"""The stage that runs the learned estimates: virtual values, small drifts, and sensor against process."""

import math
from itertools import repeat
from typing import Annotated, ClassVar

import numpy as np

from smr_edge.bundles.bundle import load_bundle
from smr_edge.config.alarm_subjects import MISFIT_SOURCE
from smr_edge.config.controller import Config
from smr_edge.config.stages import StageSettings
from smr_edge.config.supervision import Rule
from smr_edge.core.errors import InputError
from smr_edge.core.findings import Anomaly, Detection, Fact, Findings, residuals_of
from smr_edge.core.frame import Quality
from smr_edge.core.state import Saved
from smr_edge.diagnosis.estimation.monitor import EstimateMonitor
from smr_edge.stages.stage import Stage

_OUTSIDE = Fact(
    "model_outside",
    MISFIT_SOURCE,
    "the learned estimates never saw this operating point, and judge nothing here",
)
_SHOWN_SHARE = 0.05  # ageing is listed from this share of its bound


class EstimatesSettings(StageSettings):
    """The section `stages.estimates`."""

    # For a plant whose process other detectors watch. Sensors are still blamed, and lost ones estimated.
    only_warns: bool = False


class EstimatesStage(Stage):
    """Adds its anomalies to those of detection, so that corroboration weighs them all alike."""

    name = "estimates"
    model_kind = "estimates"
    rules: ClassVar = {
        "estimates_aged": Rule(consequence="warn", priority="low"),
        "estimates_differ": Rule(consequence="warn", priority="low"),
    }

    monitor: Annotated[EstimateMonitor, Saved("monitor")]

    def __init__(self, config: Config) -> None:
        settings = self.read_settings(config, EstimatesSettings)
        if settings.bundle is None:
            raise InputError("stages.estimates: needs a bundle, which `smr train estimates` makes")
        if "period_s" in settings.model_fields_set:
            raise InputError("stages.estimates.period_s: the period is that of the bundle's training rows")
        bundle = load_bundle(settings.bundle, "estimates")
        sample_period_s = bundle.manifest.sample_period_s or 1.0
        if config.period_s > 1.5 * sample_period_s:
            raise InputError(
                f"{settings.bundle}: needs a reading every {sample_period_s:g} s, but the scan takes "
                f"{config.period_s:g} s; train it with --period-s {config.period_s:g}"
            )
        self._kind = "estimates_differ" if settings.only_warns else "anomaly"
        self._rows = bundle.columns_in(config.plant)
        self._channels = [config.plant.channels[row] for row in self._rows]
        self._units = [*(channel.unit for channel in self._channels), ""]
        self.monitor = EstimateMonitor(bundle, config.period_s)
        self._replaces_blamed = self.monitor.judge.settings.checked_against_faults and not settings.only_warns
        self.after_restore()

    def after_restore(self) -> None:
        """Work out all that `step` reports until the next judgement."""
        monitor = self.monitor
        numbers = monitor.residuals.tolist(), monitor.scores.tolist()
        rows = zip(monitor.sources, self._units, *numbers, repeat(monitor.judged_s), repeat(monitor.outside))
        self._residuals = residuals_of(rows)
        self._anomalies = monitor.anomalies()
        self._blamed = tuple(each.channels[0] for each in self._anomalies if each.blame == "sensor")
        self._facts = [*map(self._fact_of, self._anomalies), *[_OUTSIDE] * monitor.outside]
        followed = {}
        for index in (abs(monitor.followed) > _SHOWN_SHARE * monitor.ageing_bounds).nonzero()[0].tolist():
            channel = self._channels[index]
            amount, bound = float(monitor.followed[index]), float(monitor.ageing_bounds[index])
            followed[channel.name] = {"amount": amount, "bound": bound, "unit": channel.unit}
            if abs(amount) >= bound:
                message = (
                    f"{channel.name} has aged by {amount:+.3g} {channel.unit} beside the other channels, "
                    "and is followed no further; check the instrument, or train the estimates again"
                )
                self._facts.append(Fact("estimates_aged", channel.name, message))
        self._report = {"followed": followed}

    def step(self, findings: Findings) -> None:
        """Compare each channel with its learned estimate, and use that for a failed or blamed sensor."""
        time_s, earlier = findings.validated.time_s, findings.detection
        readings = findings.unblamed
        has_failures = np.count_nonzero(readings.quality)
        if self.monitor.is_due(time_s):
            good = np.where(readings.quality, np.nan, readings.values) if has_failures else readings.values
            # A balance knows what the process can do. And if it blames a sensor, a second one is unlikely.
            if self.monitor.sample(time_s, good[self._rows], may_blame=not earlier.anomalies):
                self.after_restore()
        findings.detection = Detection(
            earlier.residuals + self._residuals, earlier.anomalies + self._anomalies
        )
        findings.facts += self._facts
        findings.reports[self.name] = self._report
        if self._blamed or has_failures:
            self._stand_in(findings)

    def _stand_in(self, findings: Findings) -> None:
        """Hide blamed sensors from the classifier, and give the other stages virtual values.

        The classifier never gets a learned value: it is that of a healthy plant, and could make one accident
        look like another. Limits and symptoms go on reading a blamed sensor, unless blame was checked
        against fault runs and the estimates are the detectors.
        """
        findings.set_aside = tuple(dict.fromkeys([*findings.set_aside, *self._blamed]))
        readings, unblamed = findings.readings.copy(), findings.unblamed.copy()
        findings.readings, findings.unblamed = readings, unblamed
        failed = unblamed.quality[self._rows].nonzero()[0].tolist()
        for index in {*failed, *map(self.monitor.names.index, self._blamed)}:
            row, channel, estimate = (
                self._rows[index],
                self._channels[index],
                self.monitor.estimates.item(index),
            )
            quality = readings.quality.item(row)
            if channel.name in self._blamed and not unblamed.quality.item(row):
                unblamed.put(row, math.nan, Quality.DISAGREES)
            has_failed = Quality.BAD <= quality < Quality.VIRTUAL  # not a lost link
            is_replaced = self._replaces_blamed and channel.name in self._blamed and quality == 0
            if (has_failed or is_replaced) and not math.isnan(estimate):
                value = min(max(estimate, channel.low), channel.high)
                readings.put(row, round(value) if channel.discrete else value, Quality.VIRTUAL)

    def _fact_of(self, anomaly: Anomaly) -> Fact:
        first = anomaly.channels[0]
        if anomaly.blame == "sensor":
            message = f"the other channels agree with each other but not with {first}, which is set aside"
            return Fact("sensor_anomaly", anomaly.source, message, (first,), anomaly.score)
        if not anomaly.suspects:
            message = f"the channels no longer fit each other, chiefly {', '.join(anomaly.channels)}"
            return Fact(self._kind, anomaly.source, message, (), anomaly.score)
        # While one instrument could explain all that is wrong, the alarm does not escalate, unless the
        # instrument that would confirm a fault of the process is lost.
        alone = sum(each.blame == "process" for each in self._anomalies) == 1
        alone &= not any(departure.lacks_witness for departure in self.monitor.departures)
        cause = f"the process, or a failure of {' or '.join(anomaly.channels)}"
        message = f"{first} has left its learned estimate; the cause is {cause}"
        return Fact(self._kind, anomaly.source, message, anomaly.suspects, anomaly.score, doubted=alone)

    def verdict(self, findings: Findings, slot: str) -> str:
        return "alarm" if self._anomalies else "outside" if self.monitor.outside else "quiet"
