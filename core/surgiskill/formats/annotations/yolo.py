"""YOLO: a text file for each picture, of class, centre and size in fractions. Classes count from 0.

Ultralytics names the classes in data.yaml, and Darknet and CVAT in obj.names.
"""

import re
import warnings
from pathlib import Path, PurePosixPath

import yaml

from surgiskill import limits
from surgiskill.boxes import IMPORTED, PROPOSED
from surgiskill.errors import InputError, InputWarning
from surgiskill.formats.annotations.dataset import Dataset
from surgiskill.formats.annotations.model import Annotations
from surgiskill.formats.annotations.names import picture_names, write_side_file
from surgiskill.formats.annotations.reading import Reading, enclose, number, whole
from surgiskill.words import count

_FOLDER = re.compile(r"(^|/)(labels|obj_\w+_data)/", re.IGNORECASE)
_OTHER_TEXT = re.compile(r"classes|licen[sc]e|readme.*|test|train|val|valid", re.IGNORECASE)
_NAMES_KEY = re.compile(rb"""(?m)(^\W{0,3}|[{,]\s*["']?)names["']?\s*:""")
_LARGEST = 4  # a box may pass the edge, but a value beyond this is in pixels


def is_yolo(dataset: Dataset) -> bool:
    return bool(_find_names(dataset)) or any(
        _FOLDER.search(dataset.relative(path)) and _has_picture(dataset, path)
        for path in dataset.find(".txt")
    )


def _find_names(dataset: Dataset) -> list[Path]:
    settings = [
        path
        for path in dataset.find(".yaml", ".yml")
        if path == dataset.path or path.stem == "data" or dataset.has(path, _NAMES_KEY)
    ]
    found = [*settings, *dataset.find(".names"), *dataset.named("classes.txt")]
    return sorted(found, key=lambda path: path != dataset.path)


def _has_picture(dataset: Dataset, path: Path) -> bool:
    return dataset.picture(PurePosixPath(path.name)) is not None


def read_yolo(dataset: Dataset) -> Annotations:
    if not (found := _find_names(dataset)):
        raise InputError(f"{dataset.title}: has no data.yaml or obj.names to name its classes.")
    labels, has_keypoints = _read_names(dataset, found[0])
    texts = [path for path in dataset.find(".txt") if path.name.lower() != "classes.txt"]
    paths = [p for p in texts if _FOLDER.search(dataset.relative(p)) or _has_picture(dataset, p)]
    if not (paths := paths or [path for path in texts if not _OTHER_TEXT.fullmatch(path.stem)]):
        raise InputError(f"{dataset.title}: has no label files. Give the whole folder, or a zip.")
    reading = Reading(dataset)
    for path in dataset.each(dataset.check_boxes(paths)):
        index = reading.add_picture(dataset.name(path), PurePosixPath(dataset.relative(path)))
        size = reading.size_of(index) * 2
        for place, line in dataset.lines(path, limits.ANNOTATION_BYTES):
            first, *cells = line.split()[: 5 if has_keypoints else None]
            if (label := labels.get(whole(first, place, "the class"))) is None:
                raise InputError(
                    f"{place}: {found[0].name} has no class {first}; they count from 0."
                )
            # A sixth value is a track from CVAT, or a score from a detector.
            extra = cells.pop() if len(cells) == 5 else ""
            is_score = extra and not extra.isdigit() and number(extra, place, "the score") <= 1
            corners = [v * side for v, side in zip(_corners(cells, place), size, strict=True)]
            details, origin = ({}, PROPOSED) if is_score else ({"track_id": extra}, IMPORTED)
            reading.add_box(place, index, label, corners, details, origin)
    annotations = reading.finish()
    if unseen := set(dataset.pictures) - set(annotations.frames["path"]):
        message = f"no label file for {count(len(unseen), 'picture')}, which count as unseen"
        warnings.warn(f"{dataset.title}: {message}.", InputWarning, stacklevel=2)
    return annotations


def _corners(cells: list[str], place: str) -> list[float]:
    if len(cells) < 4 or len(cells) % 2:
        raise InputError(f"{place}: expected a class, a centre's x and y, a width and a height.")
    values = [number(cell, place, "the value") for cell in cells]
    if max(map(abs, values)) > _LARGEST:
        raise InputError(f"{place}: the values are not fractions of the picture.")
    if len(values) > 4:  # an outline
        return enclose(values)
    x, y, width, height = values
    return [x - width / 2, y - height / 2, x + width / 2, y + height / 2]


def _read_names(dataset: Dataset, path: Path) -> tuple[dict[int, str], bool]:
    """The classes by number, and whether keypoints follow each box."""
    name = dataset.name(path)
    if path.suffix.lower() not in (".yaml", ".yml"):
        return dict(enumerate(line for _, line in dataset.lines(path))), False
    text = dataset.text(path)
    # PyYAML's time grows with the square of how deeply they are nested.
    limits.check_count(name, text.count("[") + text.count("{"), limits.YAML_BRACKETS, "brackets")
    try:
        # BaseLoader builds only text, lists and maps, so a class named `no` stays text.
        content = yaml.load(text, yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        line = f", line {mark.line + 1}" if (mark := getattr(error, "problem_mark", None)) else ""
        cause = getattr(error, "problem", None) or "it cannot be read"
        raise InputError(f"{name}{line}: not YAML ({cause}).") from error
    names = content.get("names") if isinstance(content, dict) else None
    names = dict(enumerate(names)) if isinstance(names, list) else names
    if not isinstance(names, dict) or not all(isinstance(each, str) for each in names.values()):
        raise InputError(f"{name}: has no list of names.")
    labels = {whole(key, f"{name}, names", "the class"): label for key, label in names.items()}
    return labels, "kpt_shape" in content


def write_ultralytics(annotations: Annotations, folder: Path) -> list[Path]:
    names = _write_labels(annotations, folder, "labels/train")
    settings = {"train": "images/train", "val": "images/train"}
    text = yaml.safe_dump(
        settings | {"names": dict(enumerate(annotations.labels))}, allow_unicode=True
    )
    note = "# val repeats train. Before measuring, move whole operations to a val of their own.\n"
    (folder / "data.yaml").write_text(note + text, encoding="utf-8")
    return [folder / "images/train" / name for name in names]


def write_darknet(annotations: Annotations, folder: Path) -> list[Path]:
    names = _write_labels(annotations, folder, "obj_train_data")
    settings = ["train = data/train.txt", "names = data/obj.names", "backup = backup/"]
    for file, lines in [
        ("obj.data", [f"classes = {len(annotations.labels)}", *settings]),
        ("obj.names", annotations.labels),
        ("train.txt", [f"data/obj_train_data/{name}" for name in names]),
    ]:
        (folder / file).write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
    return [folder / "obj_train_data" / name for name in names]


def _write_labels(annotations: Annotations, folder: Path, part: str) -> list[Path]:
    names = picture_names(annotations.frames)
    ids = {label: i for i, label in enumerate(annotations.labels)}
    (labels := folder / part).mkdir(parents=True)
    for name, (frame, boxes) in zip(names, annotations.by_frame(), strict=True):
        lines = (
            f"{ids[box.label]} {(box.x1 + box.x2) / 2 / frame.width:.8f} "
            f"{(box.y1 + box.y2) / 2 / frame.height:.8f} "
            f"{(box.x2 - box.x1) / frame.width:.8f} {(box.y2 - box.y1) / frame.height:.8f}\n"
            for box in boxes
        )
        (labels / f"{name.stem}.txt").write_text("".join(lines), encoding="utf-8")
    write_side_file(folder, names, annotations.frames)
    return names
