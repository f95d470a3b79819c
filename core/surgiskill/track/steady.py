"""Paths with the camera's motion taken out, in lengths of the instrument itself."""

import numpy as np
import pandas as pd

from surgiskill.boxes import XYXY
from surgiskill.track.poses import camera_speed, find_poses, place_boxes, rows_at
from surgiskill.track.smoothing import drag, smooth

STEADY_COLUMNS = ["steady_x", "steady_y", "steady_speed_per_s", "camera_speed_per_s"]
_LEAST_LENGTH = 0.02  # of the picture: a smaller box marks a point, and has no size to go by
_SIZE_WINDOW = "30s"  # long enough to pass over the jaws' opening, and short enough for drift


def add_steady_paths(
    tracks: pd.DataFrame, width: int, height: int, camera: pd.DataFrame | None
) -> pd.DataFrame:
    """Add STEADY_COLUMNS to tracks that are sorted by track and time.

    A path starts where it is in its scene's first picture. It stands still over a step on which
    the camera's motion is unknown, and a box that has no other step has no place.
    """
    if camera is None or tracks.empty:
        return tracks.assign(**dict.fromkeys(STEADY_COLUMNS, np.nan))
    poses = find_poses(camera, tracks["frame"], width, height)
    centres, lengths = place_boxes(tracks, width, height)
    x1, y1, x2, y2 = tracks[XYXY].to_numpy(float).T
    is_cut_off = np.min([x1, y1, width - x2, height - y2], axis=0) < 1
    instruments = tracks.groupby(["scene", "label", "side"], dropna=False).indices.values()
    sizes = np.empty(len(tracks))
    times, lengths = (
        tracks["time_s"].to_numpy(float),
        lengths.clip(_LEAST_LENGTH) / np.abs(poses.turn),
    )
    for rows in instruments:
        sizes[rows] = _usual_size(times[rows], lengths[rows], is_cut_off[rows])

    elapsed = tracks.groupby("track_id")["time_s"].diff().to_numpy(float)
    is_known = ~np.isnan(elapsed) & (np.diff(poses.unknown, prepend=0) == 0)
    points = smooth((centres - poses.shift) / poses.turn, np.where(is_known, elapsed, np.nan))
    steps = drag(np.where(is_known, np.diff(points, prepend=0) / sizes, np.nan))
    path = np.empty(len(tracks), complex)
    for rows in instruments:
        path[rows] = _join(points[rows], sizes[rows], steps[rows], times[rows], elapsed[rows])
    path[~is_known & ~np.append(is_known[1:], False)] = complex(np.nan, np.nan)
    return tracks.assign(
        steady_x=path.real,
        steady_y=path.imag,
        steady_speed_per_s=np.abs(steps) / elapsed,
        camera_speed_per_s=camera_speed(camera)[rows_at(camera, tracks["frame"])],
    )


def _usual_size(times: np.ndarray, lengths: np.ndarray, is_cut_off: np.ndarray) -> np.ndarray:
    """The median length around each time, or that of the boxes wholly in view if it is more."""
    order = np.argsort(times, kind="stable")
    both = np.column_stack([np.where(is_cut_off, np.nan, lengths), lengths])[order]
    table = pd.DataFrame(both, pd.to_timedelta(times[order], "s"))
    whole, every = table.rolling(_SIZE_WINDOW, center=True).median().to_numpy().T
    return np.fmax(whole, every)[np.argsort(order)]


def _join(
    points: np.ndarray, sizes: np.ndarray, steps: np.ndarray, times: np.ndarray, elapsed: np.ndarray
) -> np.ndarray:
    """Add up one instrument's steps. Each track starts in its place beside the one before."""
    path, last = np.empty(len(points), complex), None
    tracks = np.split(np.arange(len(points)), np.flatnonzero(np.isnan(elapsed))[1:])
    for rows in sorted(tracks, key=lambda rows: times[rows[0]]):
        origin, start = (0, 0) if last is None else (points[last], path[last])
        path[rows] = start + (points[rows[0]] - origin) / sizes[rows[0]] + np.nancumsum(steps[rows])
        last = rows[-1]
    return path
