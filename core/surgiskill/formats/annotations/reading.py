"""Gather frames and boxes as a reader finds them, and check each value once for every format."""

import functools
import math
import warnings
from collections import Counter
from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from typing import Any

import pandas as pd

from surgiskill import limits
from surgiskill.boxes import IMPORTED, ORIGINS, XYXY
from surgiskill.errors import InputError, InputWarning
from surgiskill.formats.annotations.dataset import Dataset
from surgiskill.formats.annotations.model import BOX_TYPES, FRAME_TYPES, KEY, Annotations
from surgiskill.formats.annotations.names import SIDE_FILE, Known, split_name
from surgiskill.formats.images import IMAGE_SUFFIXES, read_size
from surgiskill.words import count, fold

MAX_LABEL, MAX_NAME = 80, 255
MAX_TYPED = 1000  # with its spaces: one text can be read again for each of a million boxes
_LARGEST = 2**31 - 1
_YES, _NO = {"1", "1.0", "true", "yes", "y", "x"}, {"0", "0.0", "false", "no", "n", "", "none"}
_fold = functools.lru_cache(1000)(fold)


def number(value: Any, place: str, name: str) -> float:
    try:
        if abs(found := float(value)) <= _LARGEST:
            return found
    except OverflowError, TypeError, ValueError:
        pass
    cause = "is missing" if value in (None, "") else f"{str(value)[:60]!r} is not a usable number"
    raise InputError(f"{place}: {name} {cause}.")


def whole(value: Any, place: str, name: str, least: int = 0) -> int:
    if (found := number(value, place, name)) % 1 or found < least:
        raise InputError(f"{place}: {name} {found:g} is not a whole number from {least}.")
    return int(found)


def flag(value: Any, place: str, name: str) -> bool:
    if (text := str(value).strip().lower()) not in _YES and text not in _NO:
        raise InputError(f"{place}: {name} {text[:60]!r} is neither 1 nor 0.")
    return text in _YES


def enclose(points: list[float]) -> list[float]:
    """The box around x, y, x, y and so on."""
    return [min(points[::2]), min(points[1::2]), max(points[::2]), max(points[1::2])]


def picture_hint(name: str) -> PurePosixPath:
    """A picture's name as a path that has a suffix, so that `a.1` keeps its whole stem."""
    path = PurePosixPath(name.replace("\\", "/"))
    return path if path.suffix.lower() in IMAGE_SUFFIXES else PurePosixPath(f"{path}.jpg")


class Reading:
    """Frames are known by the number that `add_frame` or `add_picture` gives."""

    def __init__(self, dataset: Dataset) -> None:
        self.dataset = dataset
        self._frames: list[list] = []
        self._boxes: list[tuple] = []
        self._folders: dict[int, tuple[str, tuple[str, ...]]] = {}
        self._left_out: dict[str, list[str]] = {}
        self._doubtful: set[int] = set()

    @functools.cached_property
    def known(self) -> dict[str, Known]:
        files = map(self.dataset.side_file, self.dataset.named(SIDE_FILE))
        return {stem: entry for file in files for stem, entry in file.items()}

    def expect(self, place: str, *, boxes: int = 0, frames: int = 0) -> None:
        """Refuse so many more, if they would be too many."""
        limits.check_count(place, len(self._boxes) + boxes, limits.BOXES, "boxes")
        limits.check_count(place, len(self._frames) + frames, limits.BOXES, "annotated frames")

    def add_frame(
        self,
        place: str,
        source: str,
        frame: Any,
        is_still: bool = False,
        size: Sequence = (None, None),
        path: Path | None = None,
    ) -> int:
        """A size that is blank or 0 is taken from the picture, if there is one."""
        self.expect(place, frames=1)
        size = [whole(size[0] or 0, place, "width"), whole(size[1] or 0, place, "height")]
        size = size if all(size) else [*read_size(path)] if path else [0, 0]
        source, frame = _text(source, place, "the name", MAX_NAME), whole(frame, place, "frame")
        self._frames.append([source, frame, is_still, *(n or None for n in size), path, place])
        return len(self._frames) - 1

    def add_picture(
        self, place: str, hint: PurePosixPath, width: Any = None, height: Any = None
    ) -> int:
        """A still or a video's frame, as its name says."""
        path = self.dataset.picture(hint)
        if known := self.known.get(hint.stem):
            size = (width, height) if path or (width and height) else known[3:]
            return self.add_frame(place, known.source, known.frame, known.is_still, size, path)
        index = self.add_frame(place, *split_name(hint.stem), (width, height), path)
        self._folders[index] = hint.stem, hint.parts[:-1]
        return index

    def size_of(self, index: int) -> tuple[int, int]:
        """The frame's width and height. Unknown ones become 1, so that boxes stay fractions."""
        row = self._frames[index]
        row[3:5] = row[3] or 1, row[4] or 1
        return row[3], row[4]

    def add_box(
        self,
        place: str,
        index: int,
        label: Any,
        corners: list[float],
        details: dict[str, Any],
        origin: str = IMPORTED,
    ) -> None:
        """`details` may have track_id, occluded, made_by, and an origin in place of `origin`."""
        x1, y1, x2, y2 = corners
        if x2 < x1 or y2 < y1:
            raise InputError(f"{place}: the box has a negative {'width' if x2 < x1 else 'height'}.")
        if not (label := _fold(_text(label, place, "the label", MAX_LABEL))):
            raise InputError(f"{place}: the box has no label.")
        self.expect(place, boxes=1)
        if x2 == x1 or y2 == y1:
            return self.leave_out(place, index, "with no area")
        track = details.get("track_id")
        track = -1 if track in (None, "") else whole(track, place, "track_id", -1)
        given = str(details.get("origin")).lower()  # other tools may mean something else by it
        self._boxes.append(
            (
                *(index, label, track if track >= 0 else math.nan, *corners),
                flag(details.get("occluded"), place, "occluded"),
                given if given in ORIGINS else origin,
                _text(details.get("made_by"), place, "made_by", MAX_NAME),
            )
        )

    def leave_out(self, place: str, index: int | None, kind: str) -> None:
        """Skip a shape, with a warning. A frame that has only such shapes is not an empty one."""
        self._left_out.setdefault(kind, []).append(place)
        self._doubtful |= {index} if index is not None else set()

    def finish(self) -> Annotations:
        self._tell_apart()
        frames = pd.DataFrame(self._frames, columns=list(FRAME_TYPES))
        boxes = pd.DataFrame(self._boxes, columns=["row", *list(BOX_TYPES)[len(KEY) :]])
        counts = boxes["row"].value_counts().reindex(frames.index, fill_value=0)
        for wrong, cause in [
            (frames.duplicated(KEY), "the same picture is listed before"),
            (counts > (most := limits.BOXES_A_FRAME), f"a frame can have {most} boxes at most"),
        ]:
            for place in frames["place"][wrong]:
                raise InputError(f"{place}: {cause}.")
        limits.check_count(self.dataset.title, boxes["label"].nunique(), limits.LABELS, "labels")
        for kind, places in self._left_out.items():
            message = f"left out {count(len(places), 'shape')} {kind}, from here on"
            warnings.warn(f"{places[0]}: {message}.", InputWarning, stacklevel=2)
        boxes = boxes.astype({"row": int, **dict.fromkeys(XYXY, float)}).join(frames[KEY], on="row")
        return Annotations(frames[(counts > 0) | ~frames.index.isin(self._doubtful)], boxes)

    def _tell_apart(self) -> None:
        """Pictures of one name in several folders get their folder's name in front."""
        uses = Counter(stem.casefold() for stem, _ in self._folders.values())
        alike = {i for i, (stem, _) in self._folders.items() if uses[stem.casefold()] > 1}
        if any(not self._frames[i][0] for i in alike):  # then each folder is a video
            alike |= {i for i in self._folders if not self._frames[i][0]}
        folders = [set(folder) for folder in {self._folders[i][1] for i in alike}]
        shared = set.intersection(*folders) if folders else set()
        for i in alike:
            stem, parts = self._folders[i]
            self._frames[i][:3] = split_name(
                "_".join([*(p for p in parts if p not in shared), stem])
            )


def _text(value: Any, place: str, name: str, longest: int) -> str:
    typed = "" if value is None else str(value)
    if len(typed) > MAX_TYPED or len(text := typed.strip()) > longest:
        raise InputError(f"{place}: {name} can have {longest} characters at most.")
    return text.encode(errors="replace").decode()  # JSON can hold half a character
