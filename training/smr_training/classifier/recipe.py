"""What can be chosen about the default training method."""

from dataclasses import dataclass

from smr_edge.diagnosis.recognition.classifier import ClassifierSettings
from smr_training.classifier.runs import LabelledRuns

_DEBOUNCED_SHARE = 0.25  # of the mean spell of a class, at most; a longer wait would miss much of it


@dataclass(frozen=True)
class Recipe:
    """The settings of training. A bundle stores them under these names, for retraining."""

    seed: int = 0
    epochs: int = 60
    rows_per_epoch: int = 60_000
    hidden: tuple[int, ...] = (96, 48)
    weight_decay: float = 0.02
    noise_share: float = 0.005  # of the reading, on top of the noise that the table has
    severity_spread: float = 0.5  # of the logarithm of the factor that scales a fault's deviations
    false_readings: bool = False  # no single channel may name a fault, or make a row unknown
    clusters_per_class: int = 6
    least_spread: float = 0.1  # of a cluster, in units of a channel's noise
    unknown_share: float = 0.01  # of familiar rows that the gate may flag
    gate_margin: float = 1.0
    time_constants_s: tuple[float, float, float, float] | None = None
    debounce_s: float | None = None
    fault_certainty: float = 0.0

    def settings_for(self, data: LabelledRuns) -> ClassifierSettings:
        """The box's settings for this data.

        Time constants grow with the sample period. Debounce times do not: at long periods one row is enough.
        """
        slow_s, quick_s = max(data.period_s, 1.0), min(data.period_s, 1.0)
        debounce_s = self.debounce_s
        if debounce_s is None:
            labelled_s = (data.labels >= 0).sum() * data.period_s
            debounce_s = min(3 * quick_s, _DEBOUNCED_SHARE * labelled_s / data.episodes().sum())
        return ClassifierSettings(
            classes=data.classes,
            healthy=data.healthy,
            excuses_one_channel=self.false_readings,
            time_constants_s=self.time_constants_s
            or (0.1 * data.period_s, 3 * slow_s, 12 * slow_s, 50 * slow_s),
            healthy_debounce_s=min(2 * quick_s, debounce_s),
            fault_certainty=self.fault_certainty,
            fault_debounce_s=debounce_s,
            unknown_debounce_s=debounce_s + 2 * quick_s,
        )


def cautious_recipe(period_s: float) -> Recipe:
    """For many simulated runs, whose rows are `period_s` apart, of a plant that a named accident shuts down.

    Simulated instruments bring their own noise. A false `unknown` stops a transition, so the gate is wide.
    """
    return Recipe(
        weight_decay=0.006,
        noise_share=0,
        severity_spread=0,
        false_readings=True,
        clusters_per_class=5,
        least_spread=0.5,
        unknown_share=0.005,
        gate_margin=1.7,
        time_constants_s=(2 * period_s, 10 * period_s, 30 * period_s, 100 * period_s),
        debounce_s=10 * period_s,
        fault_certainty=0.98,
    )
