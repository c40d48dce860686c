"""The one list of stages. The step, saved state, the journal, shadow models and the status all read it."""

from smr_edge.stages import detection, limits, margins, recognition, symptoms, validation
from smr_edge.stages.stage import Stage

# In the order in which they run.
STAGES: tuple[type[Stage], ...] = (
    validation.ValidationStage,
    detection.DetectionStage,  # before recognition, so that the classifier does not see a blamed sensor
    recognition.RecognitionStage,
    margins.MarginsStage,
    limits.LimitsStage,
    symptoms.SymptomsStage,
)
