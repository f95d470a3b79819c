"""The table of the camera's moves, and where they put each picture in its scene."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from surgiskill.boxes import XYXY

# The pan, zoom and roll are the picture's, since the row before. They are NaN where unknown.
CAMERA_COLUMNS = [
    *("frame", "time_s", "scene", "view"),
    *("pan_x", "pan_y", "zoom", "roll_deg", "light", "sharpness"),
]
CLEAR, BLANK, OUTSIDE, DISSOLVE = "clear", "blank", "outside", "dissolve"
HIDDEN = [OUTSIDE, DISSOLVE]  # nothing is tracked in these views


class Poses(NamedTuple):
    """What is at z in a scene's first picture is at `turn` z + `shift` in each of some others.

    An unknown move is taken as none, and counted in `unknown`.
    """

    turn: np.ndarray
    shift: np.ndarray
    unknown: np.ndarray


def place_boxes(boxes: pd.DataFrame, width: int, height: int) -> tuple[np.ndarray, np.ndarray]:
    """Centres as x + iy from the picture's middle, and longer sides. The picture's area is 1."""
    x1, y1, x2, y2 = boxes[XYXY].to_numpy(float).T / np.sqrt(width * height)
    middle = complex(width, height) / np.sqrt(width * height)
    return (x1 + x2 + 1j * (y1 + y2) - middle) / 2, np.maximum(x2 - x1, y2 - y1)


def find_poses(camera: pd.DataFrame | None, frames: pd.Series, width: int, height: int) -> Poses:
    """The poses at some of the camera's frames, in the units of `place_boxes`."""
    if camera is None:
        return Poses(
            np.ones(len(frames), complex), np.zeros(len(frames), complex), frames.to_numpy()
        )
    turns, pans = _moves(camera)
    pans = (pans.real * width + 1j * pans.imag * height) / np.sqrt(width * height)
    is_unknown, scenes = np.isnan(turns), camera["scene"].to_numpy()
    turns[is_unknown], pans[is_unknown] = 1, 0
    turn, shift = np.ones_like(turns), np.zeros_like(pans)
    for rows in np.split(np.arange(len(scenes)), np.flatnonzero(np.diff(scenes)) + 1):
        turn[rows] = np.cumprod(turns[rows])
        shift[rows] = turn[rows] * np.cumsum(pans[rows] / turn[rows])
    at = rows_at(camera, frames)
    return Poses(turn[at], shift[at], np.cumsum(is_unknown)[at])


def pixel_poses(camera: pd.DataFrame, width: int, height: int) -> np.ndarray:
    """For each row, the two parts of its turn and of its shift, for pixels from the top left."""
    poses = find_poses(camera, camera["frame"], width, height)
    shift = poses.shift * np.sqrt(width * height) + complex(width, height) / 2
    return np.column_stack([poses.turn, shift]).view(float)


def rows_at(camera: pd.DataFrame, frames: pd.Series) -> np.ndarray:
    """The camera's row for each frame. A picture that was damaged has the row before it."""
    return (camera["frame"].to_numpy().searchsorted(frames.to_numpy(), "right") - 1).clip(0)


def camera_speed(camera: pd.DataFrame) -> np.ndarray:
    """How fast the camera moves a typical point of the picture, in pictures a second."""
    turns, pans = _moves(camera)
    moved = np.sqrt(np.abs(pans) ** 2 + np.abs(turns - 1) ** 2 / 6)
    return moved / camera["time_s"].diff().to_numpy(float)


def _moves(camera: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    pan_x, pan_y, zoom, roll = camera[["pan_x", "pan_y", "zoom", "roll_deg"]].to_numpy(float).T
    return zoom * np.exp(1j * np.radians(roll)), pan_x + 1j * pan_y
