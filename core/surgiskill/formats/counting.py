"""Count what a file holds without parsing it, so that too much is refused at once."""

from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import IO

import numpy as np

from surgiskill import limits
from surgiskill.errors import InputError

_CHUNK_BYTES = 2**16  # less than the longest line that is allowed


def read_chunks(file: IO[bytes]) -> Iterator[bytes]:
    return iter(partial(file.read, _CHUNK_BYTES), b"")


def file_chunks(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file:
        yield from read_chunks(file)


def count_bytes(chunk: bytes, wanted: bytes) -> int:
    """How many of the chunk's bytes are among the wanted. NumPy is several times faster."""
    values = np.frombuffer(chunk, np.uint8)
    return sum(int(np.count_nonzero(values == byte)) for byte in wanted)


def count_marks(chunks: Iterable[bytes], *marks: bytes) -> int:
    """How often the marks occur, also where one lies across two chunks."""
    count, before = 0, b""
    for chunk in chunks:
        count += sum((before[len(before) - len(mark) + 1 :] + chunk).count(mark) for mark in marks)
        before = chunk
    return count


def count_lines(path: Path, place: str, longest: int) -> int:
    """However they end. A line of over `longest` bytes is refused."""
    lines, length, before = 0, 0, b""
    for chunk in file_chunks(path):
        ends = [i for i in (chunk.find(b"\n"), chunk.find(b"\r")) if i >= 0]
        if length + min(ends, default=len(chunk)) > longest:
            raise InputError(f"{place}, line {lines + 1}: can be {longest:,} bytes at most.")
        last = max(chunk.rfind(b"\n"), chunk.rfind(b"\r"))
        length = len(chunk) - last - 1 if ends else length + len(chunk)
        lines += count_bytes(chunk, b"\n\r")
        if b"\r" in chunk or before == b"\r":
            both = np.frombuffer(before + chunk, np.uint8)
            lines -= int(np.count_nonzero((both[:-1] == 13) & (both[1:] == 10)))
        before = chunk[-1:]
    return lines + bool(length)


def check_json(chunks: Iterable[bytes], place: str) -> None:
    values = sum(count_bytes(chunk, b",[{") for chunk in chunks)
    limits.check_count(place, values, limits.JSON_VALUES, "JSON values")


def check_xml(chunks: Iterable[bytes], place: str) -> None:
    tags = attributes = 0
    for chunk in chunks:
        tags, attributes = tags + count_bytes(chunk, b"<"), attributes + count_bytes(chunk, b"=")
        limits.check_count(place, tags, limits.XML_TAGS, "XML tags")
        limits.check_count(place, attributes, limits.XML_ATTRIBUTES, "XML attributes")
