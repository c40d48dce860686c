"""FMI 2 and 3 co-simulation FMUs as plant models, through FMPy. It needs the `fmu` extra."""

from importlib.util import find_spec

from smr_edge.core.errors import InputError

if find_spec("fmpy") is None:
    raise InputError("an FMU needs the fmu extra (fmpy is missing): pip install '.[lab,fmu]'")
