"""The two ways in which the lab's commands keep a user's model in a watched child process."""

import threading
from collections.abc import Callable, Mapping
from typing import TypeVar

from smr_sim import watched
from smr_sim.definition import PlantDefinition
from smr_sim.loading import create_model, describe_exception
from smr_sim.model import ModelFailure, ParameterValues, PlantModel
from smr_sim.watched import ChildLost, WatchedProcess

Answer = TypeVar("Answer")

_this_thread = threading.local()  # its `child`, which serves one run after another
_hosted: list[PlantModel] = []  # in the child of an `IsolatedModel`, the model


def run_isolated(definition: PlantDefinition, function: Callable[..., Answer], *arguments: object) -> Answer:
    """Call a function that runs this plant's model, and raise a ModelFailure if that hangs or crashes.

    The whole run is in the child, so the steps cost nothing more. The lab's own models need no child.
    """
    if definition.is_built_in:
        return function(*arguments)
    child: WatchedProcess | None = getattr(_this_thread, "child", None)
    if child is None or not child.alive:
        child = _this_thread.child = WatchedProcess()
    try:
        return child.call(definition.model.step_timeout_s, function, *arguments)
    except ChildLost as lost:
        raise _failure(definition, lost) from None


def _failure(definition: PlantDefinition, lost: ChildLost) -> ModelFailure:
    return ModelFailure(f"{definition.model.source}: {lost.moment or 'between two steps'}, {lost}")


class IsolatedModel:
    """A model in a child process of its own, for a plant that is served over a socket from this one."""

    def __init__(self, definition: PlantDefinition, parameters: ParameterValues) -> None:
        self._child, self._timeout_s = WatchedProcess(), definition.model.step_timeout_s
        try:
            self._child.call(self._timeout_s, _host, definition, parameters)
        except ChildLost as lost:
            raise _failure(definition, lost) from None

    def step(self, seconds: float, inputs: Mapping[str, float]) -> Mapping[str, float]:
        return self._child.call(self._timeout_s, _step_hosted, seconds, inputs)

    def close(self) -> None:
        if self._child.alive:
            self._child.call(self._timeout_s, _close_hosted)
        self._child.close()


def _host(definition: PlantDefinition, parameters: ParameterValues) -> None:
    _hosted.append(create_model(definition, parameters))


def _step_hosted(seconds: float, inputs: Mapping[str, float]) -> Mapping[str, float]:
    try:
        with watched.inside_model(watched.RUNNING, 0.0):  # the parent knows the plant time
            outputs = _hosted[0].step(seconds, inputs)
    except ModelFailure:
        raise
    except (Exception, SystemExit) as error:
        raise ModelFailure(f"the model raised {describe_exception(error)}") from None
    return dict(outputs) if isinstance(outputs, Mapping) else outputs


def _close_hosted() -> None:
    if close := getattr(_hosted.pop(), "close", None):
        with watched.inside_model(watched.RUNNING, 0.0):
            close()
