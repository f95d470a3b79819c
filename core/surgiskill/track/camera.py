"""The camera's move between two pictures: the pan, zoom and roll that most tissue shares."""

from typing import NamedTuple

import cv2
import numpy as np

from surgiskill.track.looks import Look, split_cells

MIN_DETAIL = 0.012  # below this a picture is featureless: black, fogged or full of smoke
_MIN_CORNERS = 10
_MIN_LIKENESS = 0.25
_AGREE_PX = 1.5
_MAX_ZOOM, _MAX_ROLL_DEG = 1.5, 35  # from one picture to the next
_ENOUGH = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 8, 0.03)  # steps, or pixels


class Move(NamedTuple):
    """Tissue at z = x + iy of one small picture is at `turn` z + `shift` in another."""

    turn: complex = 1
    shift: complex = 0

    def __call__(self, points: np.ndarray) -> np.ndarray:
        return self.turn * points + self.shift

    def then(self, other: Move) -> Move:
        return Move(other.turn * self.turn, other.turn * self.shift + other.shift)

    def undo(self, picture: np.ndarray) -> np.ndarray:
        """The later picture, as the earlier camera would have seen it."""
        turn, shift = complex(self.turn), complex(self.shift)
        matrix = np.array([[turn.real, -turn.imag, shift.real], [turn.imag, turn.real, shift.imag]])
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(picture, matrix, picture.shape[::-1], flags=flags, borderValue=128)


class Fit(NamedTuple):
    """A move, and the share of the corners that agree with it."""

    move: Move
    support: float


def estimate_move(before: Look, after: Look, expected: Move | None = None) -> Fit | None:
    """The camera's move, or None where the pictures do not tell. `expected` is a first guess."""
    if min(before.detail, after.detail) < MIN_DETAIL or len(before.corners) < _MIN_CORNERS:
        return None
    best = _follow(before, after, Move())
    if _is_doubtful(best) and expected:
        best = max(best, _follow(before, after, expected), key=_support)
    if _is_doubtful(best) and (guess := _match(before, after)):
        best = max(best, _follow(before, after, guess), key=_support)
    if best and (abs(best.move.turn - 1) > 0.04 or best.support < 0.25):
        # Corners are followed better once the turn is out of the picture.
        best = _follow(before, after, best.move) or best
    return best if best and likeness(before, after, best.move) > _MIN_LIKENESS else None


def likeness(before: Look, after: Look, move: Move | None = None) -> float:
    """How well two pictures' textures correlate in a typical patch, once a move is taken out.

    Instruments have the most contrast by far, so one correlation of the whole would be theirs.
    """
    pictures = before.texture, move.undo(after.texture) if move else after.texture
    a, b = (split_cells(cv2.pyrDown(picture), 9).astype(np.float32) for picture in pictures)
    a, b = a - a.mean(axis=1, keepdims=True), b - b.mean(axis=1, keepdims=True)
    spreads = np.sqrt([np.vecdot(a, a), np.vecdot(b, b)])
    usable = spreads.min(axis=0) > 5  # not the border, nor what only one of the pictures shows
    correlations = np.sort(np.vecdot(a, b)[usable] / spreads.prod(axis=0)[usable])
    return float(correlations[len(correlations) * 3 // 5]) if usable.mean() > 0.15 else 0


def _support(fit: Fit | None) -> float:
    return fit.support if fit else 0


def _is_doubtful(fit: Fit | None) -> bool:
    """No move at all needs more support than another, since logos and text vote for it."""
    return not fit or fit.support < (0.5 if abs(fit.move.shift) < 1 else 0.3)


def _follow(before: Look, after: Look, guess: Move) -> Fit | None:
    """Follow the corners with Lucas and Kanade's method, and fit one move to most of them."""
    texture = after.texture if guess == Move() else guess.undo(after.texture)
    starts = _as_pairs(before.corners)
    ends, found, error = cv2.calcOpticalFlowPyrLK(
        before.texture, texture, starts, None, winSize=(11, 11), maxLevel=2, criteria=_ENOUGH
    )
    good = found.ravel() > 0  # the others' errors are not even set
    good[good] = error.ravel()[good] < 2 + 1.2 * before.corner_contrasts[good]
    move = _fit(starts[good], ends[good])
    if move is None:
        return None
    old, new = before.corners[good], ends[good] @ (1, 1j)
    misses = np.abs(move(old) - new)
    agree = misses < _AGREE_PX
    if agree.sum() < _MIN_CORNERS:
        return None
    move = _refine(old[agree], new[agree], misses[agree]).then(guess)
    places = move(before.corners)
    height, width = texture.shape
    in_view = (places.real > 0) & (places.real < width) & (places.imag > 0) & (places.imag < height)
    support = agree.sum() / max(in_view.sum(), len(places) / 2)
    # A logo or a line of text agrees with itself, but fills no area.
    offsets = old[agree] - old[agree].mean()
    spreads = abs(np.vdot(offsets, offsets)), abs(offsets @ offsets)
    area = 6 * max(0, spreads[0] ** 2 - spreads[1] ** 2) ** 0.5 / len(offsets)
    is_sound = support > 0.15 and area > 0.1 * texture.size and _is_possible(move)
    return Fit(move, float(support)) if is_sound else None


def _refine(old: np.ndarray, new: np.ndarray, misses: np.ndarray) -> Move:
    """Least squares in which what moves by itself, even a little, counts for less and less."""
    for _ in range(3):
        scale = max(0.05, 1.5 * np.sort(misses)[len(misses) // 2])
        weights = 1 / np.square(1 + np.square(misses / scale))
        weights /= weights.sum()
        a, b = old - weights @ old, new - weights @ new
        turn = np.vdot(a * weights, b) / np.vdot(a * weights, a)
        move = Move(turn, weights @ (new - turn * old))
        misses = np.abs(move(old) - new)
    return move


def _match(before: Look, after: Look) -> Move | None:
    """A rough move from matching descriptors, for when it is too large to follow."""
    orb = cv2.ORB.create(200, 1.25, 1, edgeThreshold=12, patchSize=21, fastThreshold=12)
    changed = cv2.blur(cv2.absdiff(before.texture, after.texture), (5, 5)) > 8  # not a logo
    (old, old_codes), (new, new_codes) = (
        orb.detectAndCompute(look.texture, changed.view(np.uint8)) for look in (before, after)
    )
    if min(len(old), len(new)) < _MIN_CORNERS:
        return None
    matches = cv2.BFMatcher(cv2.NORM_HAMMING, crossCheck=True).match(old_codes, new_codes)
    pairs = np.array([(old[m.queryIdx].pt, new[m.trainIdx].pt) for m in matches], np.float32)
    moved = pairs[np.abs(pairs[:, 0] - pairs[:, 1]).sum(axis=1) > 2]  # logos stay where they are
    move = _fit(moved[:, 0].copy(), moved[:, 1].copy(), 3)
    return move if move and _is_possible(move) else None


def _fit(old: np.ndarray, new: np.ndarray, reach: float = _AGREE_PX) -> Move | None:
    if len(old) < _MIN_CORNERS:
        return None
    matrix, _ = cv2.estimateAffinePartial2D(
        old, new, ransacReprojThreshold=reach, maxIters=200, refineIters=0
    )
    if matrix is None or not np.isfinite(matrix).all():
        return None
    return Move(complex(*matrix[:, 0]), complex(*matrix[:, 2]))


def _is_possible(move: Move) -> bool:
    zoom, roll_deg = abs(move.turn), float(np.angle(move.turn, deg=True))
    return 1 / _MAX_ZOOM < zoom < _MAX_ZOOM and abs(roll_deg) < _MAX_ROLL_DEG


def _as_pairs(points: np.ndarray) -> np.ndarray:
    return np.column_stack([points.real, points.imag]).astype(np.float32)
