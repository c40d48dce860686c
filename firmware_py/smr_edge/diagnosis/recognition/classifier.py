"""A classifier bundle, unpacked."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import cached_property, partial
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, PositiveFloat, ValidationError

from smr_edge.bundles.bundle import Bundle
from smr_edge.bundles.layers import DenseLayers, as_arrays, layers_in, probabilities_of
from smr_edge.bundles.network import Network
from smr_edge.config.schema import Schema, first_problem
from smr_edge.core.errors import InputError
from smr_edge.core.frame import Floats
from smr_edge.diagnosis.recognition.familiarity import FamiliarityGate
from smr_edge.diagnosis.recognition.features import FeatureMap, Mask, Singles


class ClassifierSettings(Schema):
    """The settings in a classifier bundle's manifest."""

    version: Literal[1] = 1
    recipe: Literal["default", "paper"] = "default"
    classes: tuple[str, ...] = Field(min_length=2)
    healthy: tuple[str, ...] = Field(min_length=1)  # the classes that are no fault
    time_constants_s: tuple[PositiveFloat, PositiveFloat, PositiveFloat, PositiveFloat]
    healthy_debounce_s: float = 2.0
    fault_debounce_s: float = 4.0
    fault_certainty: float = 0.0  # the network must give a fault this chance all through its debounce
    unknown_debounce_s: float = 5.0
    excuses_one_channel: bool = False  # one odd channel alone is a sensor's fault, not an unknown condition
    training: dict[str, Any] = {}  # the recipe, which retraining reuses


@dataclass(frozen=True)
class ConditionClassifier:
    """A trained classifier: its features, network, familiarity gate and filter. It has no state."""

    settings: ClassifierSettings
    period_s: float
    onnx: bytes
    features: FeatureMap
    gate: FamiliarityGate
    transitions: Floats  # the chance, in one period, of going from the row's class to the column's
    calibration: Floats  # logistic weights of the cues, then the intercept
    # The same network as `onnx`. With these the box need not load onnxruntime, which takes 28 MiB.
    layers: DenseLayers = ()

    @classmethod
    def of(cls, bundle: Bundle) -> Self:
        """Unpack a bundle. Raise an InputError if it is not a complete classifier."""
        manifest, arrays = bundle.manifest, bundle.arrays
        if manifest.kind != "classifier":
            raise InputError(f"{bundle.source}: its kind is {manifest.kind}, where classifier is needed")
        try:
            return cls(
                ClassifierSettings.model_validate(manifest.settings),
                manifest.sample_period_s or 1.0,
                bundle.networks["network"],
                FeatureMap(*(arrays[field.name] for field in fields(FeatureMap))),
                FamiliarityGate(*(arrays[field.name] for field in fields(FamiliarityGate))),
                arrays["transitions"],
                arrays["calibration"],
                layers_in(arrays),
            )
        except ValidationError as error:
            raise InputError(f"{bundle.source}: manifest, settings.{first_problem(error)}") from None
        except KeyError as error:
            raise InputError(f"{bundle.source}: not a whole classifier: {error} is missing") from None

    def arrays(self) -> dict[str, NDArray[Any]]:
        """The arrays to save in a bundle, under the names that `of` reads."""
        parts = (self.features, self.gate)
        named = {field.name: getattr(part, field.name) for part in parts for field in fields(part)}
        return (
            named
            | as_arrays(self.layers)
            | {"transitions": self.transitions, "calibration": self.calibration}
        )

    @cached_property
    def network(self) -> Callable[[Singles], Singles]:
        """Gives each row of features its outputs. The paper's recipe and release 0.2.0 store no layers."""
        return partial(probabilities_of, self.layers) if self.layers else Network(self.onnx)

    @cached_property
    def healthy(self) -> Mask:
        """For each class, whether it is healthy and not a fault."""
        return np.isin(self.settings.classes, self.settings.healthy)
