"""What has to be the same for two results to be the same."""

import functools
import sys
from importlib import import_module
from importlib.metadata import version

# Raise it when the same video and detector give other tracks or features. Stored ones are then
# outdated, and a rerun makes them again.
METHOD = 1
_MODULES = ["av", "cv2", "numpy", "onnxruntime", "pandas", "scipy"]


@functools.cache
def list_versions() -> dict[str, str]:
    """Those that a worker has to share with the computer that sends it work."""
    return {
        "Python": "{}.{}".format(*sys.version_info),
        "method": str(METHOD),
        **{name: version(name) for name in ("surgiskill", "trackpy")},
        # By module, since several packages provide OpenCV and ONNX Runtime.
        **{name: import_module(name).__version__ for name in _MODULES},
    }


def compare_versions(wanted: dict[str, str]) -> str | None:
    """How this computer differs, if it does."""
    own = list_versions()
    differing = [f"{n} {own.get(n)}, not {v}" for n, v in wanted.items() if own.get(n) != v]
    return f"has {'; '.join(differing)}" if differing else None
