"""A mask is a table of covers. Each hides a box, or the whole picture, on a range of frames."""

from collections.abc import Iterable

import av
import cv2
import numpy as np
import pandas as pd

from surgiskill.boxes import XYXY

SPAN = ["start_frame", "end_frame"]
COVER_COLUMNS = [*SPAN, *XYXY, "reason"]
TEXT, OUTSIDE_BODY, ADDED = "text", "outside the body", "added"
_GREY, _GREY_YUV = 64, (71, 128, 128)
_CAPTION = "Hidden for privacy"


def make_mask(rows: Iterable[tuple] = ()) -> pd.DataFrame:
    types = dict.fromkeys(SPAN, int) | dict.fromkeys(XYXY, float) | {"reason": "str"}
    return pd.DataFrame(list(rows), columns=COVER_COLUMNS).astype(types)


class Covers:
    """A mask, ready to be asked about every frame."""

    def __init__(self, mask: pd.DataFrame) -> None:
        self._starts, self._ends = mask[SPAN].to_numpy(int).T
        self._boxes = mask[XYXY].to_numpy(float)

    def on(self, frame: int) -> np.ndarray:
        """The boxes on a frame. One of NaN is the whole picture."""
        return self._boxes[(self._starts <= frame) & (frame < self._ends)]


def cover_rgb(picture: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """A copy with the boxes filled. A flat colour, since blurred text can be recovered."""
    picture = picture.copy()
    if not np.isnan(boxes).any():
        _fill(picture, boxes, _GREY)
        return picture
    picture[:] = _GREY
    font, scale = cv2.FONT_HERSHEY_SIMPLEX, picture.shape[1] / 700
    width, height = cv2.getTextSize(_CAPTION, font, scale, 1)[0]
    corner = (picture.shape[1] - width) // 2, (picture.shape[0] + height) // 2
    return cv2.putText(picture, _CAPTION, corner, font, scale, (190,) * 3, 1, cv2.LINE_AA)


def cover_yuv(frame: av.VideoFrame, boxes: np.ndarray) -> None:
    """Fill boxes of a yuv420p picture, which saves two conversions."""
    frame.make_writable()  # the decoder may still predict from it
    for plane, value in zip(frame.planes, _GREY_YUV, strict=True):
        pixels = np.frombuffer(memoryview(plane), np.uint8).reshape(-1, plane.line_size)
        _fill(pixels, boxes * plane.width / frame.width, value)


def _fill(pixels: np.ndarray, boxes: np.ndarray, value: int) -> None:
    """A pixel further on each side, since scaling spreads what lies at the edge."""
    outer = np.hstack([np.floor(boxes[:, :2]) - 1, np.ceil(boxes[:, 2:]) + 1])
    for x1, y1, x2, y2 in outer.clip(0).astype(int):
        pixels[y1:y2, x1:x2] = value
