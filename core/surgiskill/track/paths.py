"""The paper's steps 1, 4 and 5: smooth paths of box centres, and one box for each label."""

import numpy as np
import pandas as pd

from surgiskill.boxes import XYXY
from surgiskill.track.sides import find_sides
from surgiskill.track.smoothing import smooth
from surgiskill.track.steady import STEADY_COLUMNS, add_steady_paths

LINKED_COLUMNS = [
    "frame",
    "time_s",
    "track_id",
    "label",
    "score",
    *XYXY,
    "sample",
    "detected_label",
    "scene",
    "entry_deg",
]
TRACK_COLUMNS = [*LINKED_COLUMNS, "x", "y", "speed_per_s", "primary", "side", *STEADY_COLUMNS]


def add_paths(
    linked: pd.DataFrame, width: int, height: int, camera: pd.DataFrame | None = None
) -> pd.DataFrame:
    """Add the rest of TRACK_COLUMNS to linked boxes, and sort them by time.

    `x` and `y` are the smoothed centre, in fractions of the picture. `primary` marks the most
    confident box of its label on its sample. That is judged by each track's mean score, so that
    the choice does not flicker between two graspers.
    """
    tracks = linked.sort_values(["track_id", "sample"], ignore_index=True)
    corners = tracks[XYXY].to_numpy(float)
    centres = (corners[:, :2] + corners[:, 2:]) / 2 / (width, height)
    elapsed = tracks.groupby("track_id")["time_s"].diff().to_numpy(float)
    points = smooth(centres @ (1, 1j), elapsed)
    tracks = tracks.assign(
        x=points.real, y=points.imag, speed_per_s=np.abs(np.diff(points, prepend=0)) / elapsed
    )
    confidence = tracks.groupby("track_id")["score"].transform("mean")
    by_confidence = tracks.loc[confidence.sort_values(ascending=False, kind="stable").index]
    tracks["primary"] = ~by_confidence.duplicated(["sample", "label"])
    tracks = add_steady_paths(tracks.assign(side=find_sides(tracks)), width, height, camera)
    return tracks.sort_values(["sample", "track_id"], ignore_index=True)[TRACK_COLUMNS]


def list_tracks(tracks: pd.DataFrame) -> pd.DataFrame:
    """A row for each track: its label, side, first frame, span, samples and mean score."""
    return tracks.groupby("track_id").agg(
        label=("label", "first"),
        side=("side", "first"),
        frame=("frame", "first"),
        start_s=("time_s", "first"),
        end_s=("time_s", "last"),
        samples=("sample", "size"),
        score=("score", "mean"),
    )
