"""What one evaluation of each kind of margin costs, on the reference plant at full power."""

import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from smr_edge.bundles.bundle import save_bundle
from smr_edge.config.controller import load_config
from smr_edge.config.margins import MarginsConfig
from smr_edge.core.errors import OperationError
from smr_edge.core.findings import Readings
from smr_edge.margins.monitor import MarginMonitor
from smr_edge.margins.regressors import Method
from smr_sim.plant import Plant
from smr_training.surrogate.methods import FitOptions
from smr_training.surrogate.samples import SurrogateSamples
from smr_training.surrogate.training import train_surrogate

_CHANNELS = ["neutron_power_pct", "primary_flow_kg_s", "core_exit_temp_c"]
_EXPRESSION = "core_exit_temp_c + rise * neutron_power_pct / primary_flow_kg_s ** 0.8"
_METHODS: tuple[Method, ...] = ("network", "extra_trees", "gp")
_TRAINING_ROWS = 800  # the most points that a Gaussian process keeps
_CALLS = 50


def _custom_margins(folder: Path) -> Iterator[tuple[str, dict[str, Any]]]:
    yield "an expression", {"expression": _EXPRESSION, "inputs": {"rise": {"value": 500, "sigma": 20}}}
    x = np.random.default_rng(0).uniform([20, 300, 250], [120, 700, 350], (_TRAINING_ROWS, 3))
    samples = SurrogateSamples(_CHANNELS, x, x[:, 2] + 500 * x[:, 0] / x[:, 1] ** 0.8, "clad_temp_c")
    for method in _METHODS:
        save_bundle(train_surrogate(samples, FitOptions(model=method, folds=2)), folder / method)
        yield f"a surrogate, {method}", {"model": folder / method}


def costs_ms() -> Iterator[tuple[str, float]]:
    """CPU time for the margins of one set of readings, once the first call has been made."""
    config, frame = load_config(), Plant().frame()
    readings = Readings(frame.time_s, frame.values, frame.quality)
    with tempfile.TemporaryDirectory() as folder:
        kinds = {"the three built-in margins": config.margins}
        for kind, margin in _custom_margins(Path(folder)):
            kinds[kind] = MarginsConfig.model_validate({"custom": {"clad": margin | {"at_most": 1000}}})
        for kind, margins in kinds.items():
            monitor = MarginMonitor(config.plant, margins)
            if any(margin.status != "safe" for margin in monitor.assess(readings)):
                raise OperationError(f"{kind}: not safe, so its cost may not be the usual one")
            started_s = time.process_time()
            for _ in range(_CALLS):
                monitor.assess(readings)
            yield kind, 1e3 * (time.process_time() - started_s) / _CALLS
