"""Read CVAT's XML 1.1: a list of images, or the tracks of one video. Everything counts from 0."""

import itertools
import math
import re
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element

from surgiskill import limits
from surgiskill.boxes import IMPORTED, PROPAGATED, PROPOSED
from surgiskill.errors import InputError
from surgiskill.formats.annotations.dataset import Dataset
from surgiskill.formats.annotations.markup import DETAILS, root_tag
from surgiskill.formats.annotations.model import Annotations
from surgiskill.formats.annotations.names import frame_name, split_name
from surgiskill.formats.annotations.reading import (
    MAX_TYPED,
    Reading,
    enclose,
    flag,
    number,
    picture_hint,
    whole,
)
from surgiskill.video.probe import VIDEO_SUFFIXES

CHECKED = "checked_frames"  # our own element of <meta>, which other readers pass over
_SHAPES = ("box", "polygon", "mask")
_OTHER = "that are not boxes, polygons or masks"


class _Shape(NamedTuple):
    frame: int
    place: str
    corners: list[float]
    details: dict[str, Any]
    is_outside: bool
    is_key: bool


def find_cvat(dataset: Dataset) -> list[Path]:
    return [path for path in dataset.find(".xml") if root_tag(path) == "annotations"]


def read_cvat(dataset: Dataset) -> Annotations:
    reading = Reading(dataset)
    for path in dataset.each(dataset.check_boxes(find_cvat(dataset), b"<box ")):
        root = dataset.xml(path)
        meta = next(root.iterfind("meta"), Element("meta"))
        _read_images(reading, path, root, meta)
        _read_tracks(reading, path, root, meta)
    return reading.finish()


def _video_of(meta: Element) -> str:
    name = meta.findtext(".//source", "").strip()
    stem, dot, suffix = name.rpartition(".")
    return stem if dot + suffix.lower() in VIDEO_SUFFIXES else name


def _folder_of(dataset: Dataset, path: Path) -> PurePosixPath:
    return PurePosixPath(dataset.relative(path)).with_suffix("")


def _read_images(reading: Reading, path: Path, root: Element, meta: Element) -> None:
    name, folder = reading.dataset.name(path), _folder_of(reading.dataset, path)
    videos = {task.findtext("id"): _video_of(task) for task in meta.iter("task")}
    videos[None] = _video_of(meta)
    for position, image in enumerate(root.findall("image"), 1):
        place = f"{name}, image {position}"
        if not (file := image.get("name", "").strip()):
            raise InputError(f"{place}: name is missing.")
        hint = folder / image.get("subset", "") / picture_hint(file)
        source, frame, _ = split_name(hint.stem)
        size = image.get("width"), image.get("height")
        if not source and (video := videos.get(image.get("task_id"))):
            picture = reading.dataset.picture(hint)
            index = reading.add_frame(place, video, frame, False, size, picture)
        else:
            index = reading.add_picture(place, hint, *size)
        for count, shape in enumerate(image, 1):
            where = f"{place}, {shape.tag} {count}"
            if shape.tag in _SHAPES:
                corners, origin = _corners(shape, where), _origin(shape)
                reading.add_box(where, index, shape.get("label"), corners, _details(shape), origin)
            elif shape.tag != "tag":
                reading.leave_out(where, index, _OTHER)


def _read_tracks(reading: Reading, path: Path, root: Element, meta: Element) -> None:
    name, folder = reading.dataset.name(path), _folder_of(reading.dataset, path)
    tracks, source, about = root.findall("track"), _video_of(meta), f"{name}, meta"
    if tracks and len(meta.findall(".//task")) > 1:
        raise InputError(f"{about}: has the tracks of several tasks; export each task on its own.")
    size = [meta.findtext(f".//original_size/{side}") for side in ("width", "height")]
    stride = re.search(r"step\s*=\s*(\d+)", meta.findtext(".//frame_filter", ""))
    step = whole(stride[1], about, "step", 1) if stride else 1
    if stop := meta.findtext(".//stop_frame"):
        end = whole(stop, about, "stop_frame", -1) + 1
    else:
        end = whole(meta.findtext(".//size") or 0, about, "size") if step == 1 else 0
    frames: dict[int, int] = {}

    def index_of(frame: int, place: str) -> int:
        if frame not in frames:
            picture = reading.dataset.picture(folder / frame_name("", frame))
            picture = picture if picture and picture.is_relative_to(path.parent) else None
            frames[frame] = reading.add_frame(place, source, frame, False, size, picture)
        return frames[frame]

    checked = meta.findtext(f".//{CHECKED}", "").split(maxsplit=limits.BOXES)
    reading.expect(about, frames=len(checked))
    for frame in checked:
        index_of(whole(frame, about, CHECKED), about)
    places = [f"{name}, track {position}" for position in range(1, len(tracks) + 1)]
    drawn = [_read_shapes(reading, *each) for each in zip(tracks, places, strict=True)]
    gaps = (between for shapes in drawn for _, _, between in _find_gaps(shapes, step, end))
    reading.expect(name, boxes=sum(map(len, gaps)))
    for track, place, shapes in zip(tracks, places, drawn, strict=True):
        track_id = track.get("track_id", whole(track.get("id"), place, "id") + 1)
        own = {"track_id": track_id and whole(track_id, place, "track_id", -1)}
        for shape in _fill(shapes, step, end):
            origin = _origin(track) if shape.is_key else PROPAGATED
            index, label = index_of(shape.frame, shape.place), track.get("label")
            reading.add_box(shape.place, index, label, shape.corners, shape.details | own, origin)


def _read_shapes(reading: Reading, track: Element, place: str) -> list[_Shape]:
    shapes: dict[int, _Shape] = {}
    for count, element in enumerate(track, 1):
        where = f"{place}, {element.tag} {count}"
        if element.tag in _SHAPES:
            if (frame := whole(element.get("frame"), where, "frame")) in shapes:
                raise InputError(f"{where}: the track is on frame {frame} twice.")
            is_outside = flag(element.get("outside"), where, "outside")
            is_key = flag(element.get("keyframe", 1), where, "keyframe")
            corners, details = _corners(element, where), _details(element)
            shapes[frame] = _Shape(frame, where, corners, details, is_outside, is_key)
        elif element.tag != "attribute":
            reading.leave_out(where, None, _OTHER)
    return [shapes[frame] for frame in sorted(shapes)]


def _find_gaps(shapes: list[_Shape], step: int, end: int) -> Iterator[tuple[_Shape, _Shape, range]]:
    """Given only keyframes, CVAT joins them by lines and holds the last."""
    if shapes and all(shape.is_key for shape in shapes):
        for shape, after in itertools.pairwise([*shapes, shapes[-1]._replace(frame=end)]):
            yield (
                shape,
                after,
                range(shape.frame + step, 0 if shape.is_outside else after.frame, step),
            )


def _fill(shapes: list[_Shape], step: int, end: int) -> Iterator[_Shape]:
    """The visible shapes, and those between keyframes."""
    yield from (shape for shape in shapes if not shape.is_outside)
    for shape, after, between in _find_gaps(shapes, step, end):
        details = shape.details | {"origin": PROPAGATED}
        for frame in between:
            share = (frame - shape.frame) / (after.frame - shape.frame)
            corners = [
                a + (b - a) * share for a, b in zip(shape.corners, after.corners, strict=True)
            ]
            yield _Shape(frame, shape.place, corners, details, False, False)


def _origin(element: Element) -> str:
    return PROPOSED if element.get("source") == "auto" else IMPORTED


def _details(shape: Element) -> dict[str, Any]:
    details = {each.get("name", ""): each.text for each in shape.findall("attribute")}
    details = {name: details.get(name) for name in DETAILS} | {"occluded": shape.get("occluded")}
    return {name: text and text.strip()[:MAX_TYPED] for name, text in details.items()}


def _corners(shape: Element, place: str) -> list[float]:
    """The upright box around the shape."""

    def read(*names: str) -> list[float]:
        return [number(shape.get(name), place, name) for name in names]

    if shape.tag == "polygon":
        limits.check_bytes(place, len(shape.get("points", "")), limits.OUTLINE_BYTES)
        points = [number(v, place, "points") for v in re.split("[,;]", shape.get("points", ""))]
        if len(points) % 2:
            raise InputError(f"{place}: points are not pairs of x and y.")
        return enclose(points)
    if shape.tag == "mask":
        left, top, width, height = read("left", "top", "width", "height")
        return [left, top, left + width, top + height]
    x1, y1, x2, y2 = read("xtl", "ytl", "xbr", "ybr")
    if "rotation" not in shape.attrib:
        return [x1, y1, x2, y2]
    angle = math.radians(*read("rotation"))
    cos, sin, width, height = abs(math.cos(angle)), abs(math.sin(angle)), x2 - x1, y2 - y1
    dx, dy = (width * (cos - 1) + height * sin) / 2, (width * sin + height * (cos - 1)) / 2
    return [x1 - dx, y1 - dy, x2 + dx, y2 + dy]
