"""MOT: a folder for each sequence, with a line for each box. Frames and pixels count from 1.

The format cannot tell an empty frame from an unseen one, or name a still. The side file does.
"""

import configparser
import re
from pathlib import Path

import pandas as pd

from surgiskill import limits
from surgiskill.errors import InputError
from surgiskill.formats.annotations.dataset import Dataset
from surgiskill.formats.annotations.model import Annotations
from surgiskill.formats.annotations.names import SIDE_FILE, safe_names, suffix_of, write_side_file
from surgiskill.formats.annotations.reading import Reading, number, whole

_FIELDS = ("left", "top", "width", "height", "the flag", "the class", "visibility")
_NO_CLASS = "object"


def read_mot(dataset: Dataset) -> Annotations:
    reading, listed = Reading(dataset), set(dataset.paths)
    pictures = {
        (path.parent, int(path.stem)): path for path in dataset.pictures if path.stem.isdecimal()
    }
    for path in dataset.each(dataset.check_boxes(dataset.named("gt.txt"))):
        _read_sequence(reading, path, listed, pictures)
    return reading.finish()


def _read_sequence(
    reading: Reading, path: Path, listed: set[Path], pictures: dict[tuple[Path, int], Path]
) -> None:
    dataset = reading.dataset
    folder = path.parent.parent if path.parent.name == "gt" else path.parent
    about = _read_info(dataset, info) if (info := folder / "seqinfo.ini") in listed else {}
    names = path.with_name("labels.txt")
    labels = [line for _, line in dataset.lines(names)] if names in listed else None
    source = about.get("name") or ("" if folder == dataset.root else folder.name)
    size = [whole(about.get(key, 0), dataset.name(info), key) for key in ("imwidth", "imheight")]
    length = whole(about.get("seqlength", 0), dataset.name(info), "seqLength")
    images, frames = folder / about.get("imdir", "img1"), {}
    if (side := folder / SIDE_FILE) in listed:
        for stem, known in dataset.side_file(side).items():
            frame = whole(stem, place := f"{dataset.name(side)}, picture {stem}", "its number", 1)
            frames[frame] = reading.add_frame(
                place, *known[:3], known[3:], pictures.get((images, frame))
            )
    for place, line in dataset.lines(path, limits.ANNOTATION_BYTES):
        cells = re.split(" ?, ?| ", " ".join(line.split()).rstrip(","))
        if len(cells) < 6:
            raise InputError(f"{place}: expected frame, track, left, top, width and height.")
        if (frame := whole(cells[0], place, "frame", 1)) > length > 0:
            raise InputError(f"{place}: frame {frame} is after the sequence's last, {length}.")
        if frame not in frames:
            picture = pictures.get((images, frame))
            frames[frame] = reading.add_frame(place, source, frame - 1, False, size, picture)
        values = [number(v, place, name) for v, name in zip(cells[2:], _FIELDS, strict=False)]
        if len(cells) == 10 and labels is None:  # the older form ends in a place in the world
            del values[5:]
        x, y, width, height, counts, kind, visibility = values + [1, -1, -1][len(values) - 4 :]
        if not counts:
            reading.leave_out(place, frames[frame], "marked to be ignored")
            continue
        corners = [x - 1, y - 1, x - 1 + width, y - 1 + height]
        details = {"track_id": cells[1], "occluded": 0 <= visibility < 1}
        reading.add_box(place, frames[frame], _label(kind, labels, place), corners, details)


def _label(kind: float, labels: list[str] | None, place: str) -> str:
    if kind == -1:
        return labels[0] if labels and len(labels) == 1 else _NO_CLASS
    if labels is None:
        return f"class {whole(kind, place, 'the class')}"
    if not 1 <= whole(kind, place, "the class") <= len(labels):
        raise InputError(f"{place}: labels.txt has no class {kind:g}; they count from 1.")
    return labels[int(kind) - 1]


def _read_info(dataset: Dataset, path: Path) -> dict[str, str]:
    parser = configparser.ConfigParser(interpolation=None)
    try:
        parser.read_string(dataset.text(path))
    except configparser.Error as error:
        line = getattr(error, "lineno", None) or getattr(error, "errors", [[1]])[0][0]
        cause = "expected [Sequence], and then each name=value once"
        raise InputError(f"{dataset.name(path)}, line {line}: {cause}.") from error
    return {key: value for section in parser.values() for key, value in section.items()}


def write_mot(annotations: Annotations, folder: Path) -> list[Path]:
    frames = annotations.frames
    suffixes = frames["path"].map(suffix_of).astype("str")
    # A sequence has one size and one kind of file, so stills may take several.
    sizes = frames["width"].astype("str") + "x" + frames["height"].astype("str")
    wishes = frames["source"].mask(
        frames["is_still"], "stills_" + sizes + suffixes.str.replace(".", "_")
    )
    groups = frames.groupby([wishes, frames["is_still"]]).indices
    ids = {label: i for i, label in enumerate(annotations.labels, 1)}
    boxes, targets = [found for _, found in annotations.by_frame()], dict[int, Path]()
    shift = int((annotations.boxes["track_id"] == 0).any())  # tracks count from 1 too
    for name, ((source, is_still), rows) in zip(
        safe_names(wish for wish, _ in groups), groups.items(), strict=True
    ):
        own, suffix = frames.iloc[rows], suffixes.iloc[rows[0]]
        numbers = range(1, len(own) + 1) if is_still else (own["frame"] + 1).tolist()
        lines = (
            f"{frame},{-1 if box.track_id is None else box.track_id + shift},"
            f"{box.x1 + 1:.10g},{box.y1 + 1:.10g},{box.x2 - box.x1:.10g},{box.y2 - box.y1:.10g},"
            f"1,{ids[box.label]},{not box.occluded:d}\n"
            for frame, row in zip(numbers, rows, strict=True)
            for box in boxes[row]
        )
        (folder / name / "gt").mkdir(parents=True)
        length, hz = annotations.videos.get(source, (numbers[-1], 1))
        for file, text in [
            ("gt/gt.txt", "".join(lines)),
            ("gt/labels.txt", "\n".join(ids)),
            ("seqinfo.ini", _info(name, own, suffix, length, hz)),
        ]:
            (folder / name / file).write_text(text, encoding="utf-8")
        pictures = [folder / name / "img1" / f"{frame:06}{suffix}" for frame in numbers]
        write_side_file(folder / name, pictures, own)
        targets.update(zip(rows, pictures, strict=True))
    return [targets[row] for row in range(len(frames))]


def _info(name: str, frames: pd.DataFrame, suffix: str, length: int, hz: float) -> str:
    return (
        f"[Sequence]\nname={name}\nimDir=img1\nframeRate={max(1, round(hz))}\nseqLength={length}\n"
        f"imWidth={frames['width'].iloc[0]}\nimHeight={frames['height'].iloc[0]}\nimExt={suffix}\n"
    )
