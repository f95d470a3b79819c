"""Simulated camera work and crossing instruments, with the true boxes, for tests and benchmarks."""

from collections.abc import Iterator

import cv2
import numpy as np

from surgiskill.simulate.render import draw_instrument, draw_tissue

SIZE = (480, 270)
FPS = 25


def camera_matrix(size: tuple[int, int], pan: complex, zoom: float, roll_deg: float) -> np.ndarray:
    """The 2×3 map that zooms and rolls a picture about its middle, and pans it by a share of it."""
    middle, turn = complex(*size) / 2, zoom * np.exp(1j * np.radians(roll_deg))
    shift = middle * (1 - turn) + complex(pan.real * size[0], pan.imag * size[1])
    return np.array([[turn.real, -turn.imag, shift.real], [turn.imag, turn.real, shift.imag]])


def film(picture: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """The picture as that camera sees it. What lay outside it is black."""
    centred = matrix.copy()  # OpenCV counts from pixels' centres, and boxes from their edges
    centred[:, 2] += matrix[:, :2] @ (0.5, 0.5) - 0.5
    return cv2.warpAffine(picture, centred, picture.shape[1::-1])


def move_outline(outline: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """The box around some points, as that camera sees them."""
    moved = outline @ matrix[:, :2].T + matrix[:, 2]
    return np.concatenate([moved.min(axis=0), moved.max(axis=0)])


def wander(rng: np.random.Generator, frames: int, seconds_a_move: float) -> np.ndarray:
    """Moves of least jerk between random places from -1 to 1, as x + iy on each frame."""
    moves: list[np.ndarray] = []
    place = complex(*rng.uniform(-1, 1, 2))
    while sum(map(len, moves)) < frames:
        goal = complex(*rng.uniform(-1, 1, 2))
        t = np.linspace(0, 1, round(FPS * seconds_a_move * rng.uniform(0.6, 1.4)), endpoint=False)
        moves.append(place + (goal - place) * t**3 * (10 - 15 * t + 6 * t**2))
        place = goal
    return np.concatenate(moves)[:frames]


def simulate_crossing(
    rng: np.random.Generator, frames: int
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Pictures and true boxes of two like graspers that share a field, under a moving camera."""
    width, height = SIZE
    tissue = draw_tissue(rng, 2 * width, 2 * height)
    ports = [complex(side * 0.9 * width, rng.uniform(-0.6, 0.6) * height) for side in (-1, 1)]
    paths = [wander(rng, frames, 1.1) for _ in ports]
    pans, lenses = wander(rng, frames, 2), wander(rng, frames, 4)
    for frame in range(frames):
        zoom, roll_deg = 1.1 + 0.15 * lenses[frame].real, 8 * lenses[frame].imag
        matrix = camera_matrix(SIZE, 0.08 * pans[frame], zoom, roll_deg)
        wide = np.column_stack([matrix[:, :2], matrix @ (-width / 2, -height / 2, 1)])
        picture, boxes = cv2.warpAffine(tissue, wide, SIZE), []
        for port, path in zip(ports, paths, strict=True):
            tip = complex(0.24 * width * path[frame].real, 0.22 * height * path[frame].imag)
            tip_px, port_px = (
                matrix @ (width / 2 + z.real, height / 2 + z.imag, 1) for z in (tip, port)
            )
            boxes.append(draw_instrument(picture, "grasper", tip_px, port_px, 62 * zoom, 0.6))
        yield picture, np.array(boxes)
