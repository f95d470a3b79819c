"""Recognise annotations and stills, and import them."""

from pathlib import Path

from surgiskill.errors import InputError
from surgiskill.formats.annotations import RANGES, find_format, open_dataset, read_dataset
from surgiskill.formats.annotations.dataset import DATASET_SUFFIXES, Dataset
from surgiskill.formats.images import IMAGE_SUFFIXES
from surgiskill.formats.tables import TABLE_SUFFIXES
from surgiskill.progress import Progress, part_of
from surgiskill.study.exchange.boxes import import_boxes, import_stills
from surgiskill.study.exchange.manifests import Imported
from surgiskill.study.exchange.ranges import import_ranges
from surgiskill.study.recordings import UPLOADS
from surgiskill.study.store import Study


def is_annotations(path: Path) -> bool:
    """Whether a folder without videos, or a file, is for `import_annotations`."""
    if path.is_file() and path.suffix.lower() in TABLE_SUFFIXES:
        return find_format(Dataset(path)) is not None
    return path.is_dir() or path.suffix.lower() in {".zip", *DATASET_SUFFIXES, *IMAGE_SUFFIXES}


def import_annotations(study: Study, path: Path, video: str | None, progress: Progress) -> Imported:
    # An upload's own folder is cleared away later, even if the worker stops in the middle.
    scratch = path.parent if path.is_relative_to(study.folder / UPLOADS) else study.folder
    reading, storing = part_of(progress, 0, 0.4), part_of(progress, 0.4, 1)
    with open_dataset(path, scratch, reading) as dataset:
        if (format := find_format(dataset)) == RANGES:
            return import_ranges(study, dataset, video)
        if format or (path.is_file() and path.suffix.lower() in DATASET_SUFFIXES):
            return import_boxes(study, dataset, read_dataset(dataset, format), video, storing)
        if dataset.pictures:
            return import_stills(study, dataset, storing)
        wanted = (
            "no picture and no annotations"
            if path.is_file()
            else "no video, picture or annotations"
        )
        raise InputError(f"{dataset.title}: holds {wanted}.")
