"""Zip files, as other tools export them."""

import shutil
import zipfile
import zlib
from pathlib import Path, PurePosixPath
from typing import IO

from surgiskill import limits
from surgiskill.errors import InputError
from surgiskill.formats.counting import count_marks, read_chunks
from surgiskill.formats.images import IMAGE_SUFFIXES
from surgiskill.progress import Progress, no_progress

_DAMAGED = (zipfile.BadZipFile, zlib.error, EOFError, UnicodeError, RuntimeError)
_LISTED = b"PK\x01\x02"  # starts each entry of the list of files


def open_zip(file: IO[bytes], name: str, most_files: int) -> zipfile.ZipFile:
    """A zip whose list of files is of a size to be read, and whose files unpack bit by bit."""
    # zipfile has no public way to tell how long the list is without reading all of it.
    if end := zipfile._EndRecData(file):  # type: ignore[attr-defined]
        size, place = end[zipfile._ECD_SIZE], end[zipfile._ECD_LOCATION]  # type: ignore[attr-defined]
        limits.check_bytes(f"{name}, its list of files", size, limits.ZIP_LIST_BYTES)
        file.seek(max(0, place - size - 100))  # zip64 has records of its own after the list
        limits.check_count(name, count_marks(read_chunks(file), _LISTED), most_files, "files")
    archive = zipfile.ZipFile(file)
    for member in archive.infolist():
        # Of the other methods, zipfile unpacks into memory however much a few bytes stand for.
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise InputError(f"{name}: is compressed in an unusual way; zip it with Deflate.")
    return archive


def unpack(path: Path, folder: Path, progress: Progress = no_progress) -> None:
    """Into a folder that exists. Links become plain files, and nothing is written outside it."""
    try:
        with path.open("rb") as file, open_zip(file, path.name, limits.ZIP_FILES) as archive:
            members = archive.infolist()
            _check_size(path, members, shutil.disk_usage(folder).free)
            for member in members:
                member.filename = member.filename.replace("\\", "/")
                _check_name(path.name, member.filename)
            for i, member in enumerate(members):
                progress(i / len(members))
                try:
                    archive.extract(member, folder)
                except OSError as error:
                    place, cause = f"{path.name}/{member.filename}", error.strerror or error
                    raise InputError(f"{place}: cannot be unpacked: {cause}.") from error
    except _DAMAGED as error:
        raise InputError(f"{path.name}: not a zip file, cut off, or with a password.") from error


def _check_name(place: str, filename: str) -> None:
    name = PurePosixPath(filename)
    if name.is_absolute() or ".." in name.parts or not name.parts:
        raise InputError(f"{place}: {filename!r} leads out of its folder.")
    limits.check_count(place, len(name.parts) - 1, limits.ZIP_DEPTH, "folders in one another")


def _check_size(path: Path, members: list[zipfile.ZipInfo], free_bytes: int) -> None:
    size = sum(member.file_size for member in members)  # zipfile reads no more than is announced
    limits.check_bytes(path.name, size, limits.ZIP_BYTES, "unpack to")
    if size > max(limits.ZIP_SMALL_BYTES, limits.ZIP_RATIO * path.stat().st_size):
        raise InputError(f"{path.name}: can unpack to {limits.ZIP_RATIO} times its size at most.")
    if size > free_bytes:
        cause = f"unpacks to {size / 1e9:.1f} GB, more than the disk has free"
        raise InputError(f"{path.name}: {cause}.")


def pack(folder: Path, path: Path, progress: Progress = no_progress) -> None:
    """All that is in the folder. Pictures are compressed already."""
    files = sorted(file for file in folder.rglob("*") if file.is_file())
    with zipfile.ZipFile(path, "w") as archive:
        for i, file in enumerate(files):
            progress(i / len(files))
            is_picture = file.suffix.lower() in IMAGE_SUFFIXES
            method = zipfile.ZIP_STORED if is_picture else zipfile.ZIP_DEFLATED
            archive.write(file, file.relative_to(folder), method)
