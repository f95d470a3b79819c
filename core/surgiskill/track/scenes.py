"""Follow the camera through a video, and divide the video where no track may go on."""

from bisect import bisect_left
from collections import deque
from collections.abc import Iterable
from functools import reduce

import numpy as np
import pandas as pd

from surgiskill.track.camera import MIN_DETAIL, Move, estimate_move, likeness
from surgiskill.track.looks import Look
from surgiskill.track.poses import BLANK, CAMERA_COLUMNS, CLEAR, DISSOLVE, OUTSIDE

INSIDE_SHARE, OUTSIDE_SHARE = 0.5, 0.06  # of the picture, in the colours of tissue
_ALIKE = 0.45  # two pictures of less likeness can be of different scenes
_DISSOLVE_REACHES_S = (0.4, 0.8)  # from the middle of a dissolve to pictures on both sides of it
_DISSOLVE_DIP = 0.88  # an even blend of two pictures has 0.71 of their contrast
_SURE_DETAIL = 0.025  # compression can freeze noise, which then seems to be followed
_MAX_DRIFT = 1e8  # hours of small errors in the zoom would use up the digits of a float
_UNKNOWN = (np.nan,) * 4


def follow_camera(looks: Iterable[Look]) -> pd.DataFrame:
    """A row of CAMERA_COLUMNS for each picture. Only the last two seconds are kept in memory."""
    rows = []
    dissolved: set[int] = set()
    recent: deque[Look] = deque()
    moves: deque[Move] = deque()  # to each recent picture from the one before
    move, zoom = None, 1.0
    for look in looks:
        fit = estimate_move(recent[-1], look, move) if recent else None
        move = fit.move if fit else None
        is_new = bool(recent) and not fit and likeness(recent[-1], look) < _ALIKE
        zoom *= abs(move.turn) if move else 1
        if is_new or not 1 / _MAX_DRIFT < zoom < _MAX_DRIFT:
            is_new, zoom = True, 1.0
        measures = look.light, look.sharpness, look.detail, look.tissue_share
        step = _describe(move, look) if move else _UNKNOWN
        rows.append((look.frame, look.time_s, *step, *measures, is_new))
        recent.append(look)
        moves.append(move or Move())
        while look.time_s - recent[0].time_s > 2 * max(_DISSOLVE_REACHES_S) + 0.1:
            recent.popleft()
            moves.popleft()
        dissolved.update(_find_dissolves(recent, moves))
    names = ["frame", "time_s", "pan_x", "pan_y", "zoom", "roll_deg", "light", "sharpness"]
    table = pd.DataFrame(rows, columns=[*names, "detail", "tissue_share", "is_new"])
    return _divide(table, dissolved)


def _describe(move: Move, look: Look) -> tuple[float, float, float, float]:
    height, width = look.texture.shape
    centre = complex(width - 1, height - 1) / 2
    pan = move.turn * centre + move.shift - centre
    return pan.real / width, pan.imag / height, abs(move.turn), np.angle(move.turn, deg=True)


def _find_dissolves(recent: deque[Look], moves: deque[Move]) -> Iterable[int]:
    """Frames that are paler than the newest picture and an earlier one, which do not match.

    Smoke and a lapse of focus are pale too, but the same tissue comes back after them.
    """
    after = recent[-1]
    for reach_s in _DISSOLVE_REACHES_S:
        first, second = (
            bisect_left(recent, after.time_s - back_s - 0.05, key=lambda each: each.time_s)
            for back_s in (2 * reach_s, reach_s)
        )
        before, middle = recent[first], recent[second]
        ends = before.contrast, after.contrast
        is_pale = middle.contrast < min(_DISSOLVE_DIP * np.hypot(*ends) / np.sqrt(2), min(ends))
        if (
            is_pale
            and before is not middle
            and min(before.detail, middle.detail, after.detail) > MIN_DETAIL
        ):
            chained = reduce(Move.then, list(moves)[first + 1 :])
            fit = estimate_move(before, after, chained)
            if likeness(before, after, fit.move if fit else chained) < _ALIKE:
                yield middle.frame


def _divide(table: pd.DataFrame, dissolved: set[int]) -> pd.DataFrame:
    """Add `view` and `scene`.

    A bench has no tissue, so a picture is outside the body only in a video that also has some
    inside. Noise is new on every picture, so a cut needs a picture that was followed beside it.
    """
    is_clear, is_known = table["detail"] >= MIN_DETAIL, table["zoom"].notna()
    has_inside = (is_known & (table["tissue_share"] > INSIDE_SHARE)).mean() > 0.1
    view = np.select(
        [
            has_inside & (table["tissue_share"] < OUTSIDE_SHARE),
            table["frame"].isin(dissolved),
            is_clear,
        ],
        [OUTSIDE, DISSOLVE, CLEAR],
        BLANK,
    )
    is_hidden = pd.Series(np.isin(view, [OUTSIDE, DISSOLVE]))
    is_sure = is_known & (table["detail"] >= _SURE_DETAIL)
    is_cut = table["is_new"] & (
        is_sure.shift(1, fill_value=False) | is_sure.shift(-1, fill_value=False)
    )
    starts = (is_cut & ~is_hidden) | (is_hidden != is_hidden.shift(fill_value=is_hidden.iloc[0]))
    table.loc[starts | is_hidden, ["pan_x", "pan_y", "zoom", "roll_deg"]] = np.nan
    return table.assign(view=view, scene=1 + starts.cumsum())[CAMERA_COLUMNS]
