"""A study folder is for its owner alone."""

import stat
from pathlib import Path

from surgiskill.errors import InputError

_OTHERS = stat.S_IRWXG | stat.S_IRWXO


def keep_private(folder: Path) -> None:
    """Close the folder to other accounts, and with it everything inside."""
    mode = stat.S_IMODE(folder.stat().st_mode)
    if mode & _OTHERS:
        try:
            folder.chmod(mode & ~_OTHERS)
        except PermissionError as error:
            raise InputError(
                f"{folder.name}: other accounts can read it, and only its owner can change that."
            ) from error
