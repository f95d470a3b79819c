"""COCO: one JSON file of images, categories and annotations. A bbox is x, y, width, height."""

import json
import re
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import Any

from surgiskill.boxes import IMPORTED, PROPOSED
from surgiskill.errors import InputError
from surgiskill.formats.annotations.dataset import Dataset
from surgiskill.formats.annotations.model import Annotations
from surgiskill.formats.annotations.names import SIDE_FILE, picture_names, write_side_file
from surgiskill.formats.annotations.reading import Reading, number, picture_hint

COCO_FILE = "annotations/instances_default.json"
_LISTS = re.compile(rb'"(annotations|categories)"\s*:\s*\[')


def find_coco(dataset: Dataset) -> list[Path]:
    """Captions and keypoints list the same pictures again, so instances are taken alone."""
    paths = [path for path in dataset.find(".json") if path.name != SIDE_FILE]
    return [path for path in paths if path.name.startswith("instances")] or [
        path for path in paths if path == dataset.path or dataset.has(path, _LISTS)
    ]


def read_coco(dataset: Dataset) -> Annotations:
    reading = Reading(dataset)
    for path in dataset.each(dataset.check_boxes(find_coco(dataset), b'"bbox"')):
        name, content = dataset.name(path), dataset.json(path)
        folder = PurePosixPath(dataset.relative(path)).parent / path.stem.rpartition("_")[2]
        images: dict[str, int] = {}
        for place, image in _entries(name, content, "images"):
            if not isinstance(file := image.get("file_name"), str) or not file.strip():
                raise InputError(f"{place}: file_name is missing.")
            hint, size = folder / picture_hint(file), (image.get("width"), image.get("height"))
            images[_new_id(image, images, place)] = reading.add_picture(place, hint, *size)
        labels: dict[str, Any] = {}
        for place, category in _entries(name, content, "categories"):
            labels[_new_id(category, labels, place)] = category.get("name")
        for place, entry in _entries(name, content, "annotations"):
            index = _look_up(entry, "image_id", images, place)
            label = _look_up(entry, "category_id", labels, place)
            if not isinstance(bbox := entry.get("bbox"), list) or len(bbox) != 4:
                raise InputError(f"{place}: bbox is not a list of x, y, width and height.")
            x, y, width, height = (number(value, place, "bbox") for value in bbox)
            more = entry.get("attributes")
            details = entry | more if isinstance(more, dict) else entry
            origin = IMPORTED if entry.get("score") in (None, 1) else PROPOSED
            reading.add_box(place, index, label, [x, y, x + width, y + height], details, origin)
    return reading.finish()


def _entries(name: str, content: Any, key: str) -> Iterator[tuple[str, dict]]:
    if not isinstance(content, dict) or not isinstance(content.get(key), list):
        raise InputError(f"{name}: has no list of {key}, so it is not a COCO data set.")
    for i, entry in enumerate(content[key]):
        if not isinstance(entry, dict):
            raise InputError(f"{name}, {key}[{i}]: is not an object.")
        yield f"{name}, {key}[{i}]", entry


def _new_id(entry: dict, known: dict, place: str) -> str:
    if entry.get("id") is None:
        raise InputError(f"{place}: id is missing.")
    if (key := str(entry["id"])) in known:
        raise InputError(f"{place}: id {key[:60]} is used before.")
    return key


def _look_up(entry: dict, field: str, known: dict, place: str) -> Any:
    if (key := str(entry.get(field))) not in known:
        cause = f"{key[:60]} is not listed" if field in entry else "is missing"
        raise InputError(f"{place}: {field} {cause}.")
    return known[key]


def write_coco(annotations: Annotations, folder: Path) -> list[Path]:
    names = picture_names(annotations.frames)
    ids = {label: i for i, label in enumerate(annotations.labels, 1)}
    images, entries = [], list[dict]()
    for i, (name, (frame, boxes)) in enumerate(zip(names, annotations.by_frame(), strict=True), 1):
        images.append(
            {"id": i, "file_name": name.name, "width": frame.width, "height": frame.height}
        )
        for box in boxes:
            width, height = round(box.x2 - box.x1, 6), round(box.y2 - box.y1, 6)
            details = {"occluded": box.occluded, "origin": box.origin, "made_by": box.made_by}
            track = {} if box.track_id is None else {"track_id": box.track_id}
            entries.append(
                {
                    "id": len(entries) + 1,
                    "image_id": i,
                    "category_id": ids[box.label],
                    "bbox": [box.x1, box.y1, width, height],
                    "area": round(width * height, 6),
                    "iscrowd": 0,
                    "segmentation": [],
                    "attributes": details | track,
                }
            )
    content = {
        "info": {"description": "Exported by surgiskill"},
        "licenses": [],
        "categories": [{"id": i, "name": label, "supercategory": ""} for label, i in ids.items()],
        "images": images,
        "annotations": entries,
    }
    (folder / COCO_FILE).parent.mkdir()
    (folder / COCO_FILE).write_text(json.dumps(content), encoding="utf-8")
    write_side_file(folder, names, annotations.frames)
    return [folder / "images" / "default" / name for name in names]
