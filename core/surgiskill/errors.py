"""Errors and warnings that are meant for the person, not the programmer."""

import errno

DISK_FULL = "cannot be written, since the disk is full. Make room and try again"


class InputError(ValueError):
    """Something given to surgiskill cannot be used. The message names it and the cause."""


class InputWarning(UserWarning):
    """Something given to surgiskill was usable, but not quite what it claimed to be."""


def describe(error: Exception) -> str:
    """One line for an InputError or a file system error."""
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}."
    return " ".join(str(error).split())


def is_disk_full(error: OSError) -> bool:
    return error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
