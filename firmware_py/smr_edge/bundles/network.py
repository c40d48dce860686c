"""ONNX inference on one thread."""

import os

import numpy as np
from numpy.typing import NDArray

from smr_edge.core.errors import InputError


class Network:
    """A graph with one float32 input of shape (rows, features). Calls return its last output."""

    def __init__(self, model: bytes) -> None:
        # Linux builds report telemetry unless this is set before the import.
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        try:
            self._session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
        except Exception as error:  # onnxruntime's errors share no base class
            raise InputError(f"the ONNX network does not load: {error}") from None
        self._input = self._session.get_inputs()[0].name
        self._outputs = [self._session.get_outputs()[-1].name]
        self._run_options = onnxruntime.RunOptions()
        self._run_options.only_execute_path_to_fetches = True  # a classifier's graph also works out a label

    def __call__(self, rows: NDArray[np.float32]) -> NDArray[np.float32]:
        return self._session.run(self._outputs, {self._input: rows}, self._run_options)[0]
