"""A study folder is for its owner alone."""

import stat
import warnings
from pathlib import Path

from surgiskill.errors import InputError, InputWarning
from surgiskill.study.connections import DATABASE

_OTHERS = stat.S_IRWXG | stat.S_IRWXO
_OWN = ["backups", "detectors", "exports", "gestures", "pictures", "playback", "signals", "uploads"]


def keep_private(folder: Path) -> None:
    """Close the folder to other accounts, and what the study keeps in it."""
    if folder.stat().st_mode & stat.S_ISVTX:
        raise InputError(f"{folder.name}: is shared by all accounts. Name a new folder in it.")
    if _close(folder) and not (folder / DATABASE).exists() and any(folder.iterdir()):
        message = (
            f"{folder.name}: is a study now, so other accounts cannot read its files any more."
        )
        warnings.warn(message, InputWarning, stacklevel=2)
    for path in (folder / name for name in [DATABASE, *_OWN]):
        if path.exists():
            _close(path)


def _close(path: Path) -> bool:
    """Says whether it was open."""
    mode = stat.S_IMODE(path.stat().st_mode)
    if mode & _OTHERS:
        try:
            path.chmod(mode & ~_OTHERS)
        except PermissionError as error:
            raise InputError(
                f"{path.name}: other accounts can read it, and only its owner can change that."
            ) from error
    return bool(mode & _OTHERS)
