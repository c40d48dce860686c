"""The one list of stages. The step, saved state, the journal, shadow models and the status all read it."""

from importlib import import_module

from smr_edge.stages.stage import Stage

# Each stage's module in this package and its class, in the order in which they run.
STAGE_CLASSES: tuple[str, ...] = (
    "validation.ValidationStage",
    "detection.DetectionStage",  # before recognition, so that the classifier does not see a blamed sensor
    "estimates.EstimatesStage",
    "recognition.RecognitionStage",
    "margins.MarginsStage",
    "limits.LimitsStage",
    "symptoms.SymptomsStage",
    "forecast.ForecastStage",
)


def stage_classes() -> list[type[Stage]]:
    places = (name.split(".") for name in STAGE_CLASSES)
    return [getattr(import_module(f"{__package__}.{module}"), name) for module, name in places]
