"""What the detector and the gesture models share: ONNX Runtime to run, and torch to train."""

import importlib.util
import os
from typing import TYPE_CHECKING

from surgiskill.errors import InputError

if TYPE_CHECKING:
    import onnxruntime


def open_session(model: bytes, *, gpu: bool = True) -> onnxruntime.InferenceSession:
    """Load an ONNX model. With `gpu`, it runs on CUDA if this build of ONNX Runtime has it."""
    import onnxruntime  # slow to import

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    # One thread for each input: callers run them side by side, which wastes less.
    options.intra_op_num_threads = 1
    options.log_severity_level = 4  # errors are raised, and need no log too
    # A model can name another file for its weights. No file lies under this "folder".
    options.add_session_config_entry(
        "session.model_external_initializers_file_folder_path", os.devnull
    )
    providers: list = ["CPUExecutionProvider"]
    if gpu and "CUDAExecutionProvider" in onnxruntime.get_available_providers():
        # The default times every algorithm for each new size of picture.
        providers.insert(0, ("CUDAExecutionProvider", {"cudnn_conv_algo_search": "HEURISTIC"}))
    return onnxruntime.InferenceSession(model, options, providers=providers)


def check_torch() -> None:
    if not all(map(importlib.util.find_spec, ("torch", "timm", "onnx"))):
        raise InputError('Training needs torch. In the project, run: pip install ".[train]"')
