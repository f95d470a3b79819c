"""Work that goes wrong in some way. Other processes import this, so it is light."""

import os
import time
import warnings

from surgiskill.errors import InputWarning


def rest(**_):
    pass


def warn(**_):
    warnings.warn("odd", InputWarning, stacklevel=1)


def fail(**_):
    raise ZeroDivisionError


def crash(**_):
    os.kill(os.getpid(), 9)


def stall(path, **_):
    """Write the process's id, and go no further."""
    path.write_text(str(os.getpid()))
    time.sleep(99)
