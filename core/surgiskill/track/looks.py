"""What tracking needs of one picture: its texture, its light, and how its instruments look."""

from dataclasses import dataclass

import cv2
import numpy as np

PIXELS = 24_000  # of the small picture on which all of this is measured
CELL_PX = 12
LOOK_COLUMNS = ["entry_deg", "entry_weight", "shaft_light"]
CLEAR_ENTRY = 0.12  # of `entry_weight`
_BLACK = 12  # recorders' black is not quite 0
_DIRECTIONS = np.exp(2j * np.pi * np.arange(36) / 36)
_RAYS = _DIRECTIONS[:, None] * np.geomspace(0.45, 2.4, 9)  # in lengths of a box, from its centre


@dataclass(frozen=True)
class Look:
    """One picture, small.

    `texture` is its grey without the lighting, and flat on the border. `corners` holds the best
    corner off the instruments in each cell of a grid, as x + iy. `detail` is the strength of the
    typical cell's corner, `contrast` that of the whole texture, and `sharpness` its finest part
    against the next. `tissue_share` is the part of the lit picture that is red or yellow.
    """

    frame: int
    time_s: float
    texture: np.ndarray
    corners: np.ndarray
    corner_contrasts: np.ndarray
    light: float
    detail: float
    contrast: float
    sharpness: float
    tissue_share: float
    instruments: np.ndarray  # a row of LOOK_COLUMNS for each box


def small_size(width: int, height: int) -> tuple[int, int]:
    scale = np.sqrt(PIXELS / (width * height))
    return max(3 * CELL_PX, round(width * scale)), max(3 * CELL_PX, round(height * scale))


def take_look(
    frame: int, time_s: float, picture: np.ndarray, size: tuple[int, int], boxes: np.ndarray
) -> Look:
    """Measure an RGB picture at a `small_size`. `boxes` are xyxy in fractions of the picture."""
    small, boxes = _shrink(picture, size), boxes.reshape(-1, 4) * (size * 2)
    red, green, blue = cv2.split(small)
    grey = cv2.cvtColor(small, cv2.COLOR_RGB2GRAY)
    lit = cv2.erode((cv2.blur(grey, (3, 3)) > _BLACK).view(np.uint8), np.ones((5, 5)))
    texture = _flatten(grey, lit)
    instruments = np.array([_find_shaft(small, texture, box) for box in boxes]).reshape(-1, 3)
    corners, detail = _find_corners(texture, lit, boxes, instruments)
    is_warm = red > cv2.convertScaleAbs(cv2.max(green, blue), alpha=1.1)
    around = cv2.blur(cv2.absdiff(texture, cv2.blur(texture, (11, 11))), (11, 11))
    return Look(
        frame,
        time_s,
        texture,
        corners,
        around[corners.imag.astype(int), corners.real.astype(int)],
        cv2.mean(cv2.max(cv2.max(red, green), blue), lit)[0] / 255,
        detail,
        cv2.meanStdDev(cv2.pyrDown(texture), mask=lit[::2, ::2].copy())[1].item(),
        _measure_sharpness(grey, lit),
        cv2.mean(is_warm.view(np.uint8), lit)[0],
        instruments,
    )


def _shrink(picture: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """Averaging is quick only by a whole factor, so the rest is interpolated first."""
    if picture.shape[1::-1] == size:
        return picture
    twice = cv2.resize(picture, (2 * size[0], 2 * size[1]))
    return cv2.resize(twice, size, interpolation=cv2.INTER_AREA)


def _flatten(grey: np.ndarray, lit: np.ndarray) -> np.ndarray:
    """Each pixel against the lit ones around it, so that neither lamp nor border shows."""
    weights = lit.astype(np.float32)
    logs = cv2.log(grey.astype(np.float32) + 12)
    around = cv2.blur(logs * weights, (21, 21)) / (cv2.blur(weights, (21, 21)) + 1e-6)
    return (128 + ((logs - around) * weights * 160).clip(-127, 127)).astype(np.uint8)


def _measure_sharpness(grey: np.ndarray, lit: np.ndarray) -> float:
    grey = grey.astype(np.float32)
    soft, softer = (cv2.blur(grey, (side, side)) for side in (3, 9))
    inner = cv2.erode(lit, np.ones((9, 9)))
    fine = cv2.norm(grey, soft, cv2.NORM_L2, inner)
    return fine / (cv2.norm(soft, softer, cv2.NORM_L2, inner) + 1)


def _find_shaft(
    small: np.ndarray, texture: np.ndarray, box: np.ndarray
) -> tuple[float, float, float]:
    """The direction from a box to where its instrument enters, how clear that is, and its light.

    The shaft is the ray that stays grey, and darker or greyer than what surrounds the box.
    It runs along the edges inside the box.
    """
    places = complex(*(box[:2] + box[2:] - 1) / 2) + (box[2:] - box[:2]).max() * _RAYS
    maps = places.real.astype(np.float32), places.imag.astype(np.float32)
    rays = np.array(cv2.split(cv2.remap(small, *maps, cv2.INTER_LINEAR)), np.float32)
    if not (is_lit := rays.sum(axis=0) > 3 * _BLACK).any():
        return 0, 0, 0
    red, green, blue = rays
    high, low = np.maximum(np.maximum(red, green), blue), np.minimum(np.minimum(red, green), blue)
    colour = (high - low) / (high + 25)
    usual_high, usual_colour = np.sort([high[is_lit], colour[is_lit]])[:, is_lit.sum() * 2 // 3]
    greyness = (1 - 2.2 * colour).clip(0)
    unlike = (2 * (1 - high / usual_high).clip(0) + 4 * (usual_colour - colour).clip(0)).clip(0, 1)
    likely = np.where(is_lit, greyness * unlike, 0.35)  # it has to reach the border
    along = (_DIRECTIONS**2 * _find_grain(texture, box).conjugate()).real
    scores = np.square(np.exp(np.log(likely + 0.05).mean(axis=1)) * (1 + along).clip(0.2))
    best = scores.argmax()
    near = (_DIRECTIONS / _DIRECTIONS[best]).real > 0.8
    heading = scores[near] @ _DIRECTIONS[near]
    weight = np.sqrt(scores[best]) - np.sqrt(scores[~near].max())
    return float(np.angle(heading, deg=True)), float(weight), float(high[best, :3].mean() / 255)


def _find_grain(texture: np.ndarray, box: np.ndarray) -> complex:
    """Twice the direction of the edges in a box, from 0 to 1 long as they agree."""
    (x1, y1), (x2, y2) = _pixel(box[:2].clip(0)), _pixel(box[2:].clip(0) + 1)
    if min((inside := texture[y1:y2, x1:x2]).shape) < 3:
        return 0j
    across, down = cv2.spatialGradient(inside)
    slopes = (across + 1j * down).ravel()
    return complex(-(slopes @ slopes) / (np.vdot(slopes, slopes) + 1))


def _find_corners(
    texture: np.ndarray, lit: np.ndarray, boxes: np.ndarray, instruments: np.ndarray
) -> tuple[np.ndarray, float]:
    """One corner a cell, so that a logo or a caption has no more say than its area."""
    strength = cv2.cornerMinEigenVal(texture, 5) * cv2.erode(lit, np.ones((5, 5)), borderValue=0)
    strongest = split_cells(strength).max(axis=1)
    lit_cells = strongest[split_cells(lit).min(axis=1) > 0]
    is_lit = len(lit_cells) > len(strongest) / 8
    detail = float(np.sqrt(np.median(lit_cells).clip(0))) if is_lit else 0.0
    for box, (entry_deg, weight, _) in zip(boxes, instruments, strict=True):
        centre, sides = (box[:2] + box[2:]) / 2, box[2:] - box[:2]
        cv2.rectangle(strength, _pixel(box[:2] - 2), _pixel(box[2:] + 2), 0, -1)
        if weight > CLEAR_ENTRY:
            far = centre + 300 * np.array([np.cos(a := np.radians(entry_deg)), np.sin(a)])
            cv2.line(strength, _pixel(centre), _pixel(far), 0, int(min(0.6 * sides.min(), 40)) + 4)
    cells = split_cells(strength)
    found = np.flatnonzero(cells.max(axis=1) > 2e-5)
    row, column = np.divmod(found, texture.shape[1] // CELL_PX)
    down, across = np.divmod(cells.argmax(axis=1)[found], CELL_PX)
    return column * CELL_PX + across + 1j * (row * CELL_PX + down), detail


def split_cells(picture: np.ndarray, side: int = CELL_PX) -> np.ndarray:
    """A row of pixels for each cell of a grid."""
    rows, columns = picture.shape[0] // side, picture.shape[1] // side
    grid = picture[: rows * side, : columns * side].reshape(rows, side, columns, side)
    return grid.swapaxes(1, 2).reshape(rows * columns, -1)


def _pixel(point: np.ndarray) -> list[int]:
    return point.clip(-1000, 1000).astype(int).tolist()
