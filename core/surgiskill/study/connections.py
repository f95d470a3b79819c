"""Connections to a study's database, and what their failures mean to a person."""

import errno
import shutil
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from weakref import WeakSet

import pandas as pd

from surgiskill.errors import DISK_FULL

DATABASE = "study.db"
_BUSY_TIMEOUT_S = 60
_BUSY = "is busy with other work. Try again"
_NO_ROOM_BYTES = 2**20
_PRAGMAS = [
    "foreign_keys = on",
    "synchronous = full",  # a commit is on the disk before anyone is told that it is saved
    "fullfsync = on",  # without which macOS leaves it in the drive's cache
    "recursive_triggers = on",
    "secure_delete = on",
]


class DamagedError(OSError):
    """SQLite met something in the database that cannot be right."""


class _Connection(sqlite3.Connection):
    """Knows its cursors: one left half read holds on to an old state, and to the locks."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.cursors = WeakSet[sqlite3.Cursor]()

    def execute(self, sql: str, values: Any = (), /) -> sqlite3.Cursor:
        self.cursors.add(cursor := super().execute(sql, values))
        return cursor

    def close_cursors(self) -> None:
        for cursor in list(self.cursors):
            cursor.close()
        self.cursors.clear()

    def close(self) -> None:
        self.close_cursors()
        super().close()


def connect(path: Path) -> _Connection:
    """To a database file that exists."""
    connection = sqlite3.connect(
        f"{path.as_uri()}?mode=rw",
        uri=True,
        timeout=_BUSY_TIMEOUT_S,
        factory=_Connection,
        check_same_thread=False,
    )
    try:
        for pragma in _PRAGMAS:
            connection.execute(f"pragma {pragma}")
    except sqlite3.Error:
        connection.close()
        raise
    return connection


class Pool:
    """Connections for a server. Opening one costs more than most of what it is opened for."""

    def __init__(self, path: Path) -> None:
        self._path, self._idle, self._turn = path, list[_Connection](), threading.Lock()
        # The last connection to close deletes the log's index, and a full disk has no room for a
        # new one. While this one is open, the study can still be read.
        self._anchor = connect(path)
        self._anchor.execute("select count(*) from settings").fetchall()

    @contextmanager
    def lend(self) -> Iterator[sqlite3.Connection]:
        """One that nobody else is using. After an error it is closed."""
        try:
            connection = self._idle.pop()
        except IndexError:
            connection = connect(self._path)
        try:
            yield connection
            connection.close_cursors()
            connection.rollback()
        except BaseException:
            connection.close()
            raise
        self._idle.append(connection)

    @contextmanager
    def turn_to_write(self) -> Iterator[None]:
        """SQLite's own waiting is by ever longer sleeps, in which later writers get ahead."""
        if not self._turn.acquire(timeout=_BUSY_TIMEOUT_S):
            raise TimeoutError(errno.ETIMEDOUT, _BUSY, DATABASE)
        try:
            yield
        finally:
            self._turn.release()

    def close(self) -> None:
        while self._idle:
            self._idle.pop().close()
        self._anchor.close()


@contextmanager
def explaining(folder: Path) -> Iterator[None]:
    """Trouble with the disk becomes an OSError, which pages, commands and jobs show as one line."""
    try:
        yield
    except (sqlite3.DatabaseError, pd.errors.DatabaseError) as error:
        cause = error if isinstance(error, sqlite3.Error) else error.__cause__
        code = getattr(cause, "sqlite_errorcode", 0) & 0xFF
        is_io = code in (sqlite3.SQLITE_IOERR, sqlite3.SQLITE_CANTOPEN)
        if code == sqlite3.SQLITE_FULL or (is_io and _has_no_room(folder)):
            raise OSError(errno.ENOSPC, DISK_FULL, DATABASE) from error
        if code == sqlite3.SQLITE_BUSY:
            raise TimeoutError(errno.ETIMEDOUT, _BUSY, DATABASE) from error
        if code == sqlite3.SQLITE_CORRUPT:
            raise DamagedError(errno.EIO, "is damaged. Restore a backup", DATABASE) from error
        if is_io or code == sqlite3.SQLITE_READONLY:
            raise OSError(errno.EIO, f"cannot be read or written ({cause})", DATABASE) from error
        raise


def _has_no_room(folder: Path) -> bool:
    return folder.is_dir() and shutil.disk_usage(folder).free < _NO_ROOM_BYTES
