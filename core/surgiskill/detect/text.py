"""Find lines of text in a picture, without reading them."""

import functools
from typing import TYPE_CHECKING

import cv2
import numpy as np

from surgiskill.boxes import area, intersection
from surgiskill.resources import ROOT
from surgiskill.runtime import open_session

if TYPE_CHECKING:
    import onnxruntime

MODEL = ROOT / "data" / "text" / "text.onnx"
_MAX_PIXELS = 960 * 540
_STRIDE_PX = 8
_ZOOM = 1 / 3  # the network knows letters of 7 to 44 pixels, so it also gets a smaller picture
_SURE, _EXPLAINED = 0.9, 0.4
_EDGE = 0.3  # the chance at which a line ends
_SURE_CELLS = 6  # of 4 × 4 pixels: about three small letters


def working_size(width: int, height: int) -> tuple[int, int]:
    """The size at which a picture is searched."""
    scale = min(1, np.sqrt(_MAX_PIXELS / (width * height)))
    return max(1, round(width * scale)), max(1, round(height * scale))


def find_text(picture: np.ndarray) -> np.ndarray:
    """Rows of `x1, y1, x2, y2, score` for an RGB picture, the boxes in fractions of it."""
    size = np.array(working_size(*picture.shape[1::-1]))
    small, large = (_read_lines(_find_chances(picture, size * zoom)) for zoom in (1, _ZOOM))
    large[:, 4] **= 3  # a mistake here hides much more
    # The smaller picture shows the same lines again, coarsely and run together.
    sure = small[small[:, 4] > _SURE, :4]
    explained = intersection(large[:, None, :4], sure).sum(axis=1) / area(large[:, :4])
    return np.vstack([small, large[explained < _EXPLAINED]])


def _find_chances(picture: np.ndarray, size: np.ndarray) -> np.ndarray:
    width, height = (_STRIDE_PX * max(1, round(side / _STRIDE_PX)) for side in size)
    kind = cv2.INTER_AREA if picture.shape[1] > 1.2 * width else cv2.INTER_LINEAR
    scaled = cv2.resize(picture, (width, height), interpolation=kind)
    return _session().run(None, {"pictures": scaled[None]})[0][0]


@functools.cache
def _session() -> onnxruntime.InferenceSession:
    return open_session(MODEL.read_bytes())


def _read_lines(chances: np.ndarray) -> np.ndarray:
    """A line's score is the chance that its best cells all reach, so a speck scores nothing."""
    _, labels, stats, _ = cv2.connectedComponentsWithStats((chances > _EDGE).view(np.uint8))
    rows, columns = chances.shape
    lines = []
    for label in np.flatnonzero(stats[1:, cv2.CC_STAT_AREA] >= _SURE_CELLS) + 1:
        x, y, width, height, _ = stats[label]
        place = np.s_[y : y + height, x : x + width]
        score = np.sort(chances[place][labels[place] == label])[-_SURE_CELLS]
        lines.append((x / columns, y / rows, (x + width) / columns, (y + height) / rows, score))
    return np.array(lines, float).reshape(-1, 5)
