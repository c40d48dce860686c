"""One running instance of an FMU, with the FMU's own names and units."""

import tempfile
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, chdir
from ctypes import byref
from functools import cache
from typing import Any

import fmpy
from fmpy import fmi2, fmi3
from fmpy.fmi1 import FMICallException

from smr_edge.core.errors import InputError
from smr_sim.fmu.description import REAL_TYPES, FmuDescription, Variable
from smr_sim.model import ModelFailure

# FMPy formats FMI 2 messages through one function for the whole process, so all instances share this log.
_complaints: deque[str] = deque(maxlen=3)
_LONGEST_COMPLAINT = 300


def _log(*arguments: Any) -> None:
    """Keep the FMU's last warnings and errors. In both versions these are the last three arguments."""
    status, _category, message = arguments[-3:]
    if status != fmi2.fmi2OK and message:
        _complaints.append(" ".join(message.decode(errors="replace").split())[:_LONGEST_COMPLAINT])


@cache
def _fmi2_callbacks() -> Any:
    from fmpy.logging import addLoggerProxy  # it loads a library that FMI 3 does not need

    callbacks = fmi2.fmi2CallbackFunctions()
    callbacks.logger = fmi2.fmi2CallbackLoggerTYPE(_log)
    callbacks.allocateMemory = fmi2.fmi2CallbackAllocateMemoryTYPE(fmpy.calloc)
    callbacks.freeMemory = fmi2.fmi2CallbackFreeMemoryTYPE(fmpy.free)
    addLoggerProxy(byref(callbacks))
    return callbacks


def _with_complaints(cause: object) -> str:
    words = str(cause).rstrip(".")
    return f"{words}; it said: {'; '.join(_complaints)}" if _complaints else words


class _SameType:
    """Variables of one type, which the FMU reads or writes in one call. An array always goes whole."""

    def __init__(self, instance: Any, fmi_version: int, variables: Sequence[Variable]) -> None:
        kind = variables[0].type
        if kind == "Enumeration":
            kind = "Integer" if fmi_version == 2 else "Int64"
        self._get, self._set = getattr(instance, f"get{kind}"), getattr(instance, f"set{kind}")
        conversions: dict[str, Callable[[Any], Any]] = {"Boolean": bool, "String": str}
        self._convert = float if kind in REAL_TYPES else conversions.get(kind, round)
        starts: dict[int, int] = {}
        self._size = 0
        for variable in variables:
            if variable.reference not in starts:
                starts[variable.reference] = self._size
                self._size += variable.elements
        self._references = list(starts)
        self._places = {each.name: starts[each.reference] + each.element for each in variables}

    def _values(self) -> list[Any]:
        has_arrays = self._size != len(self._references)  # only FMI 3 has them, and takes their size
        return self._get(self._references, self._size) if has_arrays else self._get(self._references)

    def read(self) -> dict[str, float]:
        values = self._values()
        return {name: float(values[place]) for name, place in self._places.items()}

    def write(self, given: Mapping[str, float | str]) -> None:
        # The elements of an array that are not given keep their values.
        values = self._values() if self._size > len(self._places) else [None] * self._size
        for name, place in self._places.items():
            values[place] = self._convert(given[name])
        self._set(self._references, values)


class Cosimulation:
    """Unpacks and starts an FMU, and steps it. `close` frees it and removes its files."""

    def __init__(
        self,
        fmu: FmuDescription,
        starts: Mapping[str, float | str],
        inputs: Sequence[str],
        outputs: Sequence[str],
    ) -> None:
        """`starts` are set before the FMU initialises. `inputs` and `outputs` are what each step passes."""
        self._fmu, self._time_s = fmu, 0.0
        self._status = fmi2.fmi2OK  # of the call that failed; both versions number them alike
        _complaints.clear()
        with ExitStack() as stack:
            folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="smr-fmu-"))
            self._instance = self._instantiate(folder)
            stack.callback(self._free)
            self._inputs, self._outputs = self._by_type(inputs), self._by_type(outputs)
            try:
                self._initialise(starts)
            except FMICallException as error:
                raise self._failure(f"{fmu.path}: did not start:", error) from None
            stack.callback(self._terminate)
            self.close = stack.pop_all().close

    def _instantiate(self, folder: str) -> Any:
        fmu = self._fmu
        names = {"guid": fmu.token, "modelIdentifier": fmu.identifier, "unzipDirectory": folder}
        try:
            fmpy.extract(fmu.path, folder)
            with chdir(folder):  # FMPy changes the working folder, and stays there if the binary fails
                instance = fmi2.FMU2Slave(**names) if fmu.fmi_version == 2 else fmi3.FMU3Slave(**names)
            # Logging is on because some FMUs give the cause of an error only then.
            if fmu.fmi_version == 2:
                instance.instantiate(callbacks=_fmi2_callbacks(), loggingOn=True)
            else:
                instance.instantiate(logMessage=_log, loggingOn=True)
        except Exception as error:  # FMPy raises the plain kind
            cause = _with_complaints(error).replace(f"{folder}/", "")
            raise InputError(f"{fmu.path}: cannot be loaded: {cause}") from None
        return instance

    def _by_type(self, names: Sequence[str]) -> list[_SameType]:
        groups: dict[str, list[Variable]] = {}
        for variable in (self._fmu.variables[name] for name in dict.fromkeys(names)):
            groups.setdefault(variable.type, []).append(variable)
        return [_SameType(self._instance, self._fmu.fmi_version, group) for group in groups.values()]

    def _initialise(self, starts: Mapping[str, float | str]) -> None:
        for group in self._by_type(list(starts)):
            group.write(starts)
        if self._fmu.fmi_version == 2:
            self._instance.setupExperiment(tolerance=self._fmu.tolerance, startTime=0.0)
            self._instance.enterInitializationMode()
        else:
            self._instance.enterInitializationMode(tolerance=self._fmu.tolerance)
        self._instance.exitInitializationMode()

    def _terminate(self) -> None:
        if self._status == fmi2.fmi2OK:
            try:
                self._instance.terminate()
            except FMICallException as error:  # the run is over, and its results stand
                self._status = error.status

    def _free(self) -> None:
        if self._status != fmi2.fmi2Fatal:  # after which the standard allows no call at all
            self._instance.freeInstance()

    def write(self, inputs: Mapping[str, float]) -> None:
        """Give every input its value for the steps that follow."""
        try:
            for group in self._inputs:
                group.write(inputs)
        except FMICallException as error:
            raise self._failure("the FMU refused its inputs:", error) from None

    def advance(self, seconds: float) -> None:
        """Make one step."""
        _complaints.clear()
        try:
            answer = self._instance.doStep(self._time_s, seconds)
        except FMICallException as error:
            raise self._failure("the FMU's", error) from None
        if self._fmu.fmi_version == 3:
            _event, terminated, _early, _reached_s = answer
            if terminated:
                raise ModelFailure(_with_complaints("the FMU ended the simulation"))
        self._time_s += seconds

    def read(self) -> dict[str, float]:
        """The present value of every output."""
        try:
            return {name: value for group in self._outputs for name, value in group.read().items()}
        except FMICallException as error:
            raise self._failure("the FMU did not give its outputs:", error) from None

    def _failure(self, opening: str, error: FMICallException) -> ModelFailure:
        self._status = error.status
        return ModelFailure(_with_complaints(f"{opening} {error}"))
