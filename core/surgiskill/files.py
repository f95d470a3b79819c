"""Write files so that a half-written one never passes for a result."""

import errno
import os
import secrets
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from surgiskill.errors import DISK_FULL, is_disk_full


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A hidden path to write to, which takes the place of `path` if the block ends well.

    It is on the disk before it gets its name, so a power cut leaves the old file or the new.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{secrets.token_hex(8)}.part")
    try:
        yield partial
        for each in [*partial.rglob("*"), partial]:
            _sync(each)
        partial.replace(path)
        _sync(path.parent)
    except OSError as error:
        if is_disk_full(error):  # which names no file, or the hidden one
            raise OSError(errno.ENOSPC, DISK_FULL, path.name) from error
        raise
    finally:
        remove(partial)


def _sync(path: Path) -> None:
    # Windows and some network shares cannot sync a folder, and need not.
    is_folder = path.is_dir()
    with suppress(*[OSError] * is_folder):
        descriptor = os.open(path, os.O_RDONLY if is_folder else os.O_RDWR)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


@contextmanager
def scratch_folder(parent: Path) -> Iterator[Path]:
    """A hidden folder that is gone after the block."""
    with tempfile.TemporaryDirectory(".part", ".", parent) as folder:
        yield Path(folder)


def is_partial(path: Path) -> bool:
    """Whether it is, or lies in, something that `replacing` or `scratch_folder` was writing."""
    return any(part.startswith(".") and part.endswith(".part") for part in path.parts)


def remove(path: Path) -> None:
    """A file or a folder, if it is there."""
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)
