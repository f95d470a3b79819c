"""Which files are the parts of one recording, and in what order, going by their names."""

import re
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from surgiskill.errors import InputError, InputWarning

# Names that say so themselves. A bare number does not: `case_1` and `case_2` are two operations,
# and `pt1` is a patient.
_PART = re.compile(
    r"(?P<name>.*?)[ _.-]*[(\[]?(?:(?<![A-Za-z])(?i:part)|Part)[ _.-]?(?P<number>\d+)"
    r"(?:[ _.-]?(?i:of)[ _.-]?(?P<total>\d+))?[)\]]?"
)
_GOPRO = re.compile(r"G(?:OPR|[HPX](?P<number>\d\d))(?P<name>\d{4})")
_DVD = re.compile(r"(?P<name>VTS_\d\d)_(?P<number>[1-9])")  # 0 is the title's menu
_LONGEST_NAME = 255  # that a file can have


class _Part(NamedTuple):
    whole: tuple  # what the parts of one recording share
    number: int
    total: int


def group_parts(paths: Sequence[Path]) -> list[list[Path]]:
    """The files as recordings. Only a full set of parts, named so and in one folder, is joined."""
    groups = []
    for own in find_sets(paths):
        if fault := _fault(own):
            _warn(own, f"{fault}, so each file is a recording of its own. --join joins them")
        groups += [[path] for path in own] if fault else [own]
    return groups


def one_recording(paths: Sequence[Path], *, join: bool = True, listed: bool = True) -> list[Path]:
    """The files in order: by number (10 after 9), if that is all that their names differ in.

    Otherwise they stay in the order in which a person `listed` them. Without `join`, their names
    have to say that they are one recording.
    """
    sets = find_sets(paths)
    if not join and (len(sets) > 1 or _fault(sets[0])):
        cause = _fault(sets[0]) or "their names do not say that they are one recording"
        raise InputError(f"{_span(paths)}: {cause}. To join them all the same, add --join.")
    if len({_wording(own[0]) for own in sets}) == 1:
        sets.sort(key=lambda own: _natural(_numbering(own[0])))
        paths = [path for own in sets for path in own]
    elif not listed:
        cause = "their names do not show their order. List the files in order, or number them"
        raise InputError(f"{_span(paths)}: {cause}.")
    for own in filter(_fault, sets):
        _warn(own, f"{_fault(own)}; joined them all the same")
    return list(paths)


def name_parts(paths: Sequence[Path]) -> Path:
    """A path that names the whole: `case.mp4` for `case_part1.mp4` and on, or else the first's.

    Files that are only named `part1` and on go by their folder.
    """
    first = paths[0]
    match = _PART.fullmatch(first.stem) if len(paths) > 1 else None
    return first.with_stem(match["name"] or first.parent.name or first.stem) if match else first


def is_surely_part(path: Path) -> bool:
    """A camera's or a DVD's own name, or `part 1 of 2`. `part1` can be a participant."""
    part = _read_name(path)
    return part is not None and (part.whole[1] is not _PART or part.total > 0)


def _read_name(path: Path) -> _Part | None:
    if len(path.name) > _LONGEST_NAME:
        return None
    for pattern in (_PART, _GOPRO, _DVD):
        if match := pattern.fullmatch(path.stem):
            whole = (path.parent, pattern, match["name"].casefold(), path.suffix.lower())
            return _Part(whole, int(match["number"] or 0), int(match.groupdict().get("total") or 0))
    return None


def find_sets(paths: Sequence[Path]) -> list[list[Path]]:
    """Files that are named as parts of one whole, in order; and each other file by itself."""
    sets: dict[object, list[tuple[int, Path]]] = {}
    for i, path in enumerate(paths):
        whole, number, _ = _read_name(path) or (i, 0, 0)
        sets.setdefault(whole, []).append((number, path))
    return [[path for _, path in sorted(own)] for own in sets.values()]


def _numbering(path: Path) -> str:
    """What puts a set of parts, or a lone file, in its place among others."""
    return part.whole[2] if (part := _read_name(path)) else path.stem.casefold()


def _wording(path: Path) -> tuple[Path, str]:
    return path.parent, re.sub(r"\d+", "", _numbering(path))


def _natural(text: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", text)]


def _fault(paths: list[Path]) -> str | None:
    """Why several parts in order are not a full set."""
    if len(parts := list(filter(None, map(_read_name, paths)))) < 2:
        return None
    for wanted, (_, number, _) in enumerate(parts, min(parts[0].number, 1)):
        if number < wanted:
            return f"part {number} is there twice"
        if number > wanted:
            return f"part {wanted} is missing"
    return f"part {parts[-1].number + 1} is missing" if parts[0].total > len(parts) else None


def _span(paths: Sequence[Path]) -> str:
    return f"{paths[0].name} to {paths[-1].name}"


def _warn(paths: Sequence[Path], message: str) -> None:
    warnings.warn(f"{_span(paths)}: {message}.", InputWarning, stacklevel=2)
