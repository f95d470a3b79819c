"""Run a trained detector with ONNX Runtime."""

import hashlib
import json
import math
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from surgiskill import limits
from surgiskill.boxes import iou
from surgiskill.detect.borders import find_window
from surgiskill.detect.calibrate import UNCALIBRATED, calibrate
from surgiskill.errors import InputError
from surgiskill.resources import STARTER_DETECTOR
from surgiskill.runtime import open_session

STRIDE = 16
MIN_SCORE = 0.3
MAX_INSTRUMENTS = 20
_MAX_PIXELS = 2048**2
_SURELY_THERE = 0.45
_SAME_IOU = 0.5  # cells whose boxes overlap this much describe one instrument


class Found(NamedTuple):
    """One instrument in one picture, with its box in fractions of the picture."""

    label: str
    score: float
    box: np.ndarray


def input_size(width: float, height: float, pixels: int) -> tuple[int, int]:
    """The size, in multiples of 32, nearest to `pixels` in area and to the picture in shape."""
    scale = math.sqrt(pixels / (width * height)) / 32
    return 32 * max(2, round(width * scale)), 32 * max(2, round(height * scale))


class Detector:
    """A trained instrument detector. The default is the one that ships with surgiskill."""

    def __init__(self, path: Path | str | None = None) -> None:
        path = Path(path or STARTER_DETECTOR)
        self.path, content = path.resolve(), path.read_bytes()
        try:
            self._session = open_session(content)
            self.about = json.loads(self._session.get_modelmeta().custom_metadata_map["surgiskill"])
            self.labels: list[str] = list(self.about["labels"])
            self.pixels = abs(int(self.about["pixels"]))
        except Exception as error:  # ONNX Runtime's errors share no narrower base class
            raise InputError(f"{path.name}: not a detector made by `surgiskill train`.") from error
        limits.check_count(path.name, len(self.labels), limits.LABELS, "labels")
        limits.check_count(path.name, self.pixels, _MAX_PIXELS, "pixels in its input")
        self.calibration: tuple[float, float] = tuple(self.about.get("calibration", UNCALIBRATED))
        self.version = f"{path.stem}-{hashlib.sha256(content).hexdigest()[:8]}"
        self._is_paper = self.about.get("network") == "paper"

    def __repr__(self) -> str:
        return f"Detector {self.version}, which knows {', '.join(self.labels)}"

    def input_size(self, width: float, height: float) -> tuple[int, int]:
        """The size at which such a picture has all the detail that `find` can use."""
        if self._is_paper:
            scale = math.sqrt(self.pixels) / min(width, height)
            return round(width * min(scale, 1)), round(height * min(scale, 1))
        # Twice the area, since black borders may take half. FFmpeg is quickest with whole blocks.
        scale = math.sqrt(2 * self.pixels / (width * height))
        if scale >= 1:
            return round(width), round(height)
        return 8 * max(1, round(width * scale / 8)), 8 * max(1, round(height * scale / 8))

    def find(self, picture: np.ndarray, min_score: float = MIN_SCORE) -> list[Found]:
        """The instruments in an RGB picture of any size. Safe to call from several threads."""
        size = picture.shape[1::-1] * 2
        if self._is_paper:
            boxes, labels, scores = self._session.run(None, {"pictures": picture[None]})
            rows = zip(labels, calibrate(scores, self.calibration), boxes / size, strict=True)
            return [Found(self.labels[i], float(s), box) for i, s, box in rows if s >= min_score]
        x1, y1, x2, y2 = window = (find_window(picture) * size).round().astype(int)
        picture = _resize(picture[y1:y2, x1:x2], input_size(x2 - x1, y2 - y1, self.pixels))
        grid = self._session.run(None, {"pictures": picture[None]})[0][0]
        corner, sides = np.tile(window[:2], 2), np.tile(window[2:] - window[:2], 2)
        found = read_grid(grid, self.labels, min_score, self.calibration)
        return [each._replace(box=(corner + each.box * sides) / size) for each in found]


def _resize(picture: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    is_much_larger = picture.shape[1] > 1.6 * size[0]  # only then is averaging worth its time
    return cv2.resize(
        picture, size, interpolation=cv2.INTER_AREA if is_much_larger else cv2.INTER_LINEAR
    )


def read_grid(
    grid: np.ndarray,
    labels: list[str],
    min_score: float,
    calibration: tuple[float, float] = UNCALIBRATED,
) -> list[Found]:
    """Merge the cells' votes into instruments.

    A cell holds the distances to its box's four sides in cells, the chance that an instrument is
    there, and the chance of each label. A score is the product of the last two, calibrated. An
    instrument that is surely there, but like none of the labels, still scores MIN_SCORE.
    """
    slope, offset = calibration
    uncalibrated = calibrate(np.array(min_score), (1 / slope, -offset / slope)).item()
    least = min(max(uncalibrated, 1e-3), _SURELY_THERE)
    rows, columns = np.nonzero(grid[..., 4] >= max(least / 4, 1e-3))
    cells = grid[rows, columns]
    centres = np.column_stack([columns, rows]) + 0.5
    boxes = np.hstack([centres - cells[:, :2], centres + cells[:, 2:4]])
    boxes = (boxes / (grid.shape[1::-1] * 2)).clip(0, 1)
    presence = cells[:, 4].astype(float)
    found: list[Found] = []
    for _ in range(MAX_INSTRUMENTS):
        if not presence.size or presence.max() < least:
            break
        best = presence.argmax()
        same = iou(boxes, boxes[best]) >= _SAME_IOU
        same[best] = True
        votes = presence[same] ** 2 / (presence[same] ** 2).sum()
        box = votes @ boxes[same]
        scores = calibrate(presence[best] * (votes @ cells[same, 5:]), calibration)
        if presence[best] >= _SURELY_THERE:
            scores[scores.argmax()] = max(scores.max(), MIN_SCORE)
        found += [Found(labels[i], scores[i], box) for i in np.flatnonzero(scores >= min_score)]
        presence[same] = 0
    return found
