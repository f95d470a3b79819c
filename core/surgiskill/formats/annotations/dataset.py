"""The files of a data set. Only listed files are read, never a path that a file names."""

import io
import itertools
import json
import os
import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Any
from xml.etree.ElementTree import Element, ParseError, TreeBuilder
from xml.parsers.expat import ErrorString

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import XMLParser

from surgiskill import limits
from surgiskill.errors import InputError
from surgiskill.formats.annotations.names import SIDE_FILE, Known, take_side_file
from surgiskill.formats.counting import check_json, check_xml, count_lines, count_marks, file_chunks
from surgiskill.formats.folders import find_files
from surgiskill.formats.images import IMAGE_SUFFIXES
from surgiskill.formats.tables import TABLE_SUFFIXES
from surgiskill.progress import Progress, no_progress
from surgiskill.words import fold

_CONTENTS = {".data", ".ini", ".names", ".yaml", ".yml"}  # each stands for its whole folder
DATASET_SUFFIXES = {".json", ".xml", *_CONTENTS}
_SUFFIXES = {*DATASET_SUFFIXES, *TABLE_SUFFIXES, *IMAGE_SUFFIXES}
_MASKS = re.compile(r"(^|/)(segmentation\w*|masks?)/", re.IGNORECASE)


class Dataset:
    """A folder, or one file with those that go with it. An unpacked zip has its name as `title`."""

    def __init__(self, path: Path, title: str = "", progress: Progress = no_progress) -> None:
        if not path.exists():
            raise InputError(f"{path.name}: there is no such file or folder.")
        self.path, self.progress = path.absolute(), progress
        self.title = title or self.path.resolve().name
        self.root, self.paths = _list_files(self.path)
        self.is_unpacked, self.is_whole = bool(title), _is_whole(self.path)
        self._prefix = f"{title}/" if title else ""
        self._skipped = len(os.path.join(self.root, ""))  # noqa: PTH118 (with its separator)

    def relative(self, path: Path) -> str:
        return str(path)[self._skipped :].replace(os.sep, "/")

    def name(self, path: Path) -> str:
        return self._prefix + self.relative(path)

    def find(self, *suffixes: str) -> list[Path]:
        return [path for path in self.paths if path.suffix.lower() in suffixes]

    def named(self, name: str) -> list[Path]:
        return [path for path in self.paths if path.name.lower() == name]

    def check_boxes(self, paths: Sequence[Path], *marks: bytes) -> Sequence[Path]:
        """The paths, unless they hold too many boxes. Each box has one of the marks, or a line."""
        size = count = 0
        for path in paths:
            limits.check_bytes(
                self.title, size := size + path.stat().st_size, limits.ANNOTATION_BYTES
            )
            if marks:
                count += count_marks(file_chunks(path), *marks)
            else:
                count += count_lines(path, self.name(path), limits.OUTLINE_BYTES)
            limits.check_count(self.title, count, limits.BOXES, "boxes")
        return paths

    def each(self, paths: Sequence[Path]) -> Iterator[Path]:
        """The paths, with progress."""
        for i, path in enumerate(paths):
            self.progress(i / len(paths))
            yield path

    @cached_property
    def pictures(self) -> list[Path]:
        return [p for p in self.find(*IMAGE_SUFFIXES) if not _MASKS.search(self.relative(p))]

    @cached_property
    def _by_stem(self) -> dict[str, list[tuple[set[str], Path]]]:
        found: dict[str, list[tuple[set[str], Path]]] = {}
        for path in self.pictures:
            found.setdefault(fold(path.stem), []).append((_parts(self.relative(path)), path))
        return found

    def picture(self, hint: PurePosixPath) -> Path | None:
        """The picture with the hint's stem. Of several, the one whose path is most like it."""
        found = self._by_stem.get(fold(hint.stem), [])
        parts = _parts(str(hint)) if len(found) > 1 else set()
        return max(found, key=lambda each: len(each[0] & parts))[1] if found else None

    def side_file(self, path: Path) -> dict[str, Known]:
        return take_side_file(self.name(path), self.json(path))

    def chunks(self, path: Path, most: int = limits.ANNOTATION_BYTES) -> Iterator[bytes]:
        limits.check_bytes(self.name(path), path.stat().st_size, most)
        return file_chunks(path)

    def has(self, path: Path, sign: re.Pattern[bytes]) -> bool:
        """Whether a short sign is anywhere in the file."""
        pairs = itertools.pairwise(itertools.chain([b""], self.chunks(path)))
        return any(sign.search(before[-100:] + chunk) for before, chunk in pairs)

    def text(self, path: Path, most: int = limits.SETTINGS_BYTES) -> str:
        limits.check_bytes(self.name(path), path.stat().st_size, most)
        try:
            return path.read_bytes().decode("utf-8-sig")
        except UnicodeDecodeError as error:
            line = error.object.count(b"\n", 0, error.start) + 1
            raise InputError(f"{self.name(path)}, line {line}: not UTF-8 text.") from error

    def lines(self, path: Path, most: int = limits.SETTINGS_BYTES) -> Iterator[tuple[str, str]]:
        """Each line that is not blank, after its place."""
        name = self.name(path)
        for number, line in enumerate(io.StringIO(self.text(path, most), newline=None), 1):
            if line := line.strip():
                yield f"{name}, line {number}", line

    def json(self, path: Path) -> Any:
        check_json(self.chunks(path), self.name(path))
        text = self.text(path, limits.ANNOTATION_BYTES)
        try:
            return json.loads(text)
        except json.JSONDecodeError as error:
            place = f"{self.name(path)}, line {error.lineno}, column {error.colno}"
            raise InputError(f"{place}: not JSON ({error.msg}).") from error
        except (RecursionError, ValueError) as error:
            cause = "nested too deeply, or with too long a number"
            raise InputError(f"{self.name(path)}: {cause}.") from error

    def xml(self, path: Path) -> Element:
        check_xml(self.chunks(path), self.name(path))
        parser = XMLParser(target=(builder := TreeBuilder()))
        # Elements go straight to the builder, which is thrice as fast. The guards stay in place.
        expat = parser.parser
        expat.ordered_attributes = False
        expat.StartElementHandler, expat.EndElementHandler = builder.start, builder.end
        expat.AttlistDeclHandler = _forbid_defaults
        try:
            parser.feed(path.read_bytes())
            return parser.close()
        except ParseError as error:
            place = f"{self.name(path)}, line {error.position[0]}"
            raise InputError(f"{place}: not XML ({ErrorString(error.code)}).") from error
        except DefusedXmlException as error:
            place = f"{self.name(path)}, line {expat.CurrentLineNumber}"
            raise InputError(
                f"{place}: declares an entity or attribute, which is not allowed."
            ) from error
        except (LookupError, ValueError) as error:
            raise InputError(f"{self.name(path)}, line 1: save it as UTF-8 ({error}).") from error


def _forbid_defaults(*_: object) -> None:
    """Each element would get its own copy of them."""
    raise DefusedXmlException


def _parts(path: str) -> set[str]:
    return set(path.casefold().split("/"))


def _is_whole(path: Path) -> bool:
    return path.is_dir() or path.suffix.lower() in _CONTENTS


def _list_files(path: Path) -> tuple[Path, list[Path]]:
    folder = path if path.is_dir() else path.parent
    if _is_whole(path):
        return folder, find_files(folder, _SUFFIXES)
    root = folder.parent if folder.name.lower() in ("annotations", "gt") else folder
    beside = [folder / "labels.txt", root / "seqinfo.ini"] * (path.name.lower() == "gt.txt")
    if not beside and path.suffix.lower() not in DATASET_SUFFIXES:
        return folder, [path]
    paths = [path, *filter(Path.is_file, [*beside, root / SIDE_FILE])]
    paths += sorted(p for p in folder.glob("[!.]*") if p.suffix.lower() in IMAGE_SUFFIXES)
    # COCO keeps the pictures of instances_train.json in train/.
    for name in {"images", "JPEGImages", "img1", path.stem.rpartition("_")[2].strip(".")} - {""}:
        paths += find_files(root / name, IMAGE_SUFFIXES)
    return root, paths
