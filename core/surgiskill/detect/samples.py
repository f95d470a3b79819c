"""Labelled pictures, and a store that keeps any number of them out of memory."""

import hashlib
import math
import mmap
from collections.abc import Iterable, Iterator, Sequence
from typing import IO, NamedTuple

import cv2
import numpy as np

from surgiskill.boxes import area
from surgiskill.errors import InputError


class Sample(NamedTuple):
    """An RGB picture with its boxes, as xyxy in its pixels, and their labels.

    Unless it is `complete`, other instruments may lack a box. A complete one with no box is a
    frame that was checked and is empty.
    """

    name: str
    operation: str
    picture: np.ndarray
    boxes: np.ndarray
    labels: Sequence[str]
    complete: bool = True


class SampleStore:
    """Samples scaled down to at most `pixels`, with their pictures in a scratch file."""

    def __init__(self, samples: Iterable[Sample], pixels: float, file: IO[bytes]) -> None:
        self._file = file
        self._places: list[tuple[int, tuple[int, ...]]] = []
        self.notes: list[Sample] = []  # the samples without their pictures
        digest = hashlib.sha256()
        for sample in (_shrink(each, pixels) for each in samples):
            self._places.append((file.seek(0, 2), sample.picture.shape))
            file.write(sample.picture.tobytes())
            self.notes.append(sample._replace(picture=np.empty(0)))
            digest.update(sample.picture[::16, ::16].tobytes() + sample.boxes.tobytes())
            digest.update(repr((sample.operation, sample.labels, sample.complete)).encode())
        file.flush()
        self.fingerprint = digest.hexdigest()

    @property
    def operations(self) -> set[str]:
        return {note.operation for note in self.notes}

    @property
    def labels(self) -> list[str]:
        """The label of every box."""
        return [label for note in self.notes for label in note.labels]

    def __len__(self) -> int:
        return len(self.notes)

    def __iter__(self) -> Iterator[Sample]:
        return (self[i] for i in range(len(self)))

    def __getitem__(self, index: int) -> Sample:
        start, shape = self._places[index]
        size, skip = math.prod(shape), start % mmap.ALLOCATIONGRANULARITY
        # Mapped, since processes that share the file would move each other's place in it.
        view = mmap.mmap(
            self._file.fileno(), skip + size, access=mmap.ACCESS_READ, offset=start - skip
        )
        picture = np.frombuffer(view, np.uint8, size, skip).reshape(shape)
        return self.notes[index]._replace(picture=picture)


def _shrink(sample: Sample, pixels: float) -> Sample:
    picture, boxes = sample.picture, np.asarray(sample.boxes, float).reshape(-1, 4)
    if picture.dtype != np.uint8 or picture.shape[2:] != (3,):
        raise InputError(f"{sample.name}: expected an RGB picture of 8 bits a channel.")
    if len(boxes) != len(sample.labels):
        raise InputError(f"{sample.name}: has {len(boxes)} boxes but {len(sample.labels)} labels.")
    height, width = picture.shape[:2]
    boxes = boxes.clip(0, (width, height) * 2)
    real = (area(boxes) > 0) & (boxes[:, 2] > boxes[:, 0])
    labels = [str(label) for label, kept in zip(sample.labels, real, strict=True) if kept]
    scale = min(1, math.sqrt(pixels / (width * height)))
    picture = cv2.resize(picture, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    return sample._replace(picture=picture, boxes=boxes[real] * scale, labels=labels)
