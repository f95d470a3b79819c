"""What the two XML formats share."""

import functools
import html
import re
from pathlib import Path
from typing import Any

_ILLEGAL = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_ROOT = re.compile(rb"<\s*([\w.-]+)")
_HEAD_BYTES = 4096
DETAILS = ("track_id", "origin", "made_by")  # that neither format has a place of its own for


def root_tag(path: Path) -> str:
    """The first element's name, from the start of a file that may be damaged further on."""
    with path.open("rb") as file:
        found = _ROOT.search(re.sub(rb"(?s)<!--.*?(-->|$)", b"", file.read(_HEAD_BYTES)))
    return found[1].decode() if found else ""


@functools.lru_cache(1000)
def escape(text: str) -> str:
    """Text for an element or a quoted attribute."""
    return html.escape(_ILLEGAL.sub("\ufffd", text))


def details_of(box: Any, names: tuple[str, ...] = DETAILS) -> list[tuple[str, str]]:
    values = ((name, getattr(box, name)) for name in names)
    return [(name, escape(str(value))) for name, value in values if value not in (None, "")]


def write_xml(path: Path, lines: list[str]) -> None:
    text = "\n".join(['<?xml version="1.0" encoding="utf-8"?>', *lines, ""])
    path.write_text(text, encoding="utf-8")
