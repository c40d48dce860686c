"""Making the model that a model file names: a Python class, or an FMU."""

import hashlib
import importlib
import importlib.util
import sys
import traceback
from pathlib import Path
from types import ModuleType
from typing import Any

from smr_edge.config.loading import locate
from smr_edge.core.errors import InputError
from smr_sim import watched
from smr_sim.definition import PlantDefinition
from smr_sim.model import ModelFailure, ParameterValues, PlantModel


def create_model(definition: PlantDefinition, parameters: ParameterValues) -> PlantModel:
    """A new model with these parameters, which stands at `starts_at`."""
    with watched.inside_model(watched.MAKING, 0.0):
        return _new_model(definition, parameters)


def _new_model(definition: PlantDefinition, parameters: ParameterValues) -> PlantModel:
    if definition.model.fmu:
        from smr_sim.fmu.model import FmuModel  # it needs the `fmu` extra

        return FmuModel(definition, parameters)
    model_class = python_class(definition)
    try:
        return model_class(**parameters)
    except (Exception, SystemExit) as error:
        raise ModelFailure(
            f"{definition.model.python}: making the model with {dict(parameters) or 'no parameters'} "
            f"raised {describe_exception(error)}"
        ) from None


def python_class(definition: PlantDefinition) -> Any:
    """The class that the key `python` names, in a file beside the model file or in an installed module."""
    source, _, class_name = (definition.model.python or "").rpartition(":")
    file = definition.path.parent / source
    try:
        if source.endswith(".py") and not file.is_file():
            raise InputError(f"there is no file {file}")
        module = _import_file(file) if source.endswith(".py") else importlib.import_module(source)
        found = getattr(module, class_name, None)
        if not isinstance(found, type):
            raise InputError(f"{source} has no class {class_name}")
        if not hasattr(found, "build" if definition.is_built_in else "step"):
            raise InputError(f"{class_name} has no method step(seconds, inputs)")
    except InputError as error:
        raise InputError(f"{locate(definition.path, ('python',))}: {error}") from None
    except (Exception, SystemExit) as error:
        raise InputError(
            f"{locate(definition.path, ('python',))}: importing {source} raised {describe_exception(error)}"
        ) from None
    return found


def _import_file(file: Path) -> ModuleType:
    """Import a file once for each content that it has had. It may import the files beside it."""
    name = "smr_model_" + hashlib.sha256(bytes(file) + file.read_bytes()).hexdigest()[:16]
    if name not in sys.modules:
        if str(file.parent) not in sys.path:
            sys.path.append(str(file.parent))
        spec = importlib.util.spec_from_file_location(name, file)
        assert spec and spec.loader  # any .py file has them
        module = sys.modules[name] = importlib.util.module_from_spec(spec)
        # The lab only reads the user's folder, so it leaves no __pycache__ there.
        was_off, sys.dont_write_bytecode = sys.dont_write_bytecode, True
        try:
            spec.loader.exec_module(module)
        except BaseException:
            del sys.modules[name]
            raise
        finally:
            sys.dont_write_bytecode = was_off
    return sys.modules[name]


def describe_exception(error: BaseException) -> str:
    """An exception from a user's code on one line, with the file and line where it was raised."""
    words = f"{type(error).__name__}: {error}" if str(error) else type(error).__name__
    innermost = traceback.extract_tb(error.__traceback__)[1:][-1:]
    places = [frame for frame in innermost if not frame.filename.startswith("<")]
    return words + "".join(f" ({Path(frame.filename).name}, line {frame.lineno})" for frame in places)
