"""Assess surgical skill from video. docs/api.md describes the names that __init__.pyi lists.

Each is imported when first used, so that `import surgiskill` and `--help` stay quick.
"""

import os

import lazy_loader

# These libraries report their use to their makers, and read the switch once, when they load.
# ONNX Runtime's own call to turn that off comes after its first report.
os.environ.update(ORT_DISABLE_TELEMETRY="1", HF_HUB_DISABLE_TELEMETRY="1")

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
