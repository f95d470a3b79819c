"""The backup file: a zip of the database at one moment, files of the study, and a description."""

import datetime
import errno
import json
import shutil
import sqlite3
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path, PurePosixPath

from surgiskill.errors import InputError
from surgiskill.files import scratch_folder
from surgiskill.progress import Progress, each_with_progress, no_progress
from surgiskill.study.connections import DATABASE, connect, explaining

BACKUPS = "backups"  # in the study, for those that are taken unasked
FORMAT = 1
_ABOUT, _MAX_ABOUT_BYTES = "backup.json", 10_000
_DAMAGED = (zipfile.BadZipFile, zlib.error, EOFError, ValueError, RuntimeError, LookupError)


@contextmanager
def copying_database(folder: Path, parent: Path) -> Iterator[Path]:
    """A passing copy in `parent`, as of one moment. Writers do not wait for it."""
    with scratch_folder(parent) as scratch:
        (copy := scratch / DATABASE).touch(mode=0o600)
        with (
            explaining(parent),
            closing(connect(folder / DATABASE)) as source,
            closing(sqlite3.connect(copy)) as target,
        ):
            source.backup(target)
        yield copy


def pack(
    path: Path,
    database: Path,
    folder: Path,
    names: Sequence[str] | None,
    progress: Progress = no_progress,
) -> list[str]:
    """Write the database and the folder's named files, and give the names of those that were there.

    With None for `names`, the backup says that it is of the database alone.
    """
    made = datetime.datetime.now(datetime.UTC).strftime("%Y-%m-%d %H:%M UTC")
    packed = []
    path.touch(mode=0o600)
    with zipfile.ZipFile(path, "w", strict_timestamps=False) as archive:
        archive.write(database, DATABASE, zipfile.ZIP_DEFLATED, compresslevel=1)
        for name, _ in each_with_progress(names or [], progress):
            try:
                archive.write(folder / name, name)  # videos and pictures are compressed already
                packed.append(name)
            except FileNotFoundError:
                continue
        about = {"format": FORMAT, "made": made, "files": None if names is None else len(packed)}
        archive.writestr(_ABOUT, json.dumps(about))
    return packed


def verify(path: Path) -> None:
    """Read every file of a backup against its checksum."""
    with _reading(path) as (archive, _):
        if archive.testzip():
            raise zipfile.BadZipFile


def unpack(path: Path, folder: Path, progress: Progress = no_progress) -> dict:
    """Into an empty folder, with every checksum read. Gives `made`, and the number of `files`."""
    with _reading(path) as (archive, about):
        members = [member for member in archive.infolist() if member.filename != _ABOUT]
        if (size := sum(each.file_size for each in members)) > shutil.disk_usage(folder).free:
            raise InputError(f"{path.name}: needs {size / 1e6:,.0f} MB, more than the disk has.")
        for member, _ in each_with_progress(members, progress):
            archive.extract(member, folder)  # which makes no link, and writes no more than it said
    return about


@contextmanager
def _reading(path: Path) -> Iterator[tuple[zipfile.ZipFile, dict]]:
    if not path.is_file():
        raise InputError(f"{path.name}: there is no such file.")
    try:
        with zipfile.ZipFile(path) as archive:
            yield archive, _read_about(path, archive)
    except InputError:
        raise
    except (*_DAMAGED, OSError) as error:
        if isinstance(error, OSError) and error.errno != errno.EINVAL:  # from a false offset
            raise
        raise InputError(f"{path.name}: is damaged, cut off or not a backup.") from error


def _read_about(path: Path, archive: zipfile.ZipFile) -> dict:
    names = archive.namelist()
    if not {_ABOUT, DATABASE} <= set(names):
        raise InputError(f"{path.name}: is not a backup of a study.")
    for member in archive.infolist():
        is_plain = member.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
        is_log = member.filename.lower().startswith(f"{DATABASE}-")
        if not (is_plain and is_inside(member.filename)) or is_log:
            raise InputError(f"{path.name}: holds {member.filename[:80]!r}, which no backup does.")
    with archive.open(_ABOUT) as file:
        about = json.loads(file.read(_MAX_ABOUT_BYTES))
    if not isinstance(about, dict) or not str.isprintable(str(about["made"])):
        raise zipfile.BadZipFile
    if about["format"] != FORMAT:
        raise InputError(f"{path.name}: made by a newer surgiskill; please upgrade.")
    if not len(names) == len(set(names)) or (about["files"] or 0) != len(names) - 2:
        raise zipfile.BadZipFile
    return about


def is_inside(name: str) -> bool:
    """Whether a relative path stays in its folder, on any system."""
    path = PurePosixPath(name.replace("\\", "/"))
    return bool(path.parts) and not path.is_absolute() and ".." not in path.parts
