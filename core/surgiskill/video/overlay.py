"""Boxes, labels and trails on every frame, for the player and for an MP4."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import pandas as pd

from surgiskill.boxes import XYXY
from surgiskill.labels import colour_of
from surgiskill.progress import Progress, no_progress
from surgiskill.video.playback import write_playback
from surgiskill.video.probe import Video
from surgiskill.video.timeline import Timeline

TRAIL_S = 2.0


@dataclass(frozen=True)
class ShownTrack:
    """A track with one box for each frame from `first_frame` on."""

    track_id: int
    label: str
    first_frame: int
    boxes: np.ndarray


def fill_frames(tracks: pd.DataFrame, timeline: Timeline) -> list[ShownTrack]:
    """Move each box evenly in time from one sample to the next."""
    frames, boxes = tracks["frame"].to_numpy(), tracks[XYXY].to_numpy(float)
    ids, labels = tracks["track_id"].to_numpy(), tracks["label"].to_numpy()
    shown = []
    for rows in tracks.groupby("track_id").indices.values():
        first, last = int(frames[rows[0]]), int(frames[rows[-1]])
        times, known = timeline.times[first : last + 1], timeline.times[frames[rows]]
        filled = np.column_stack([np.interp(times, known, side) for side in boxes[rows].T])
        shown.append(ShownTrack(int(ids[rows[0]]), labels[rows[0]], first, filled))
    return shown


def write_overlay(
    video: Video,
    timeline: Timeline,
    frames: range,
    tracks: pd.DataFrame,
    path: Path,
    progress: Progress = no_progress,
    mask: pd.DataFrame | None = None,
) -> None:
    """A playback copy with the tracks drawn in."""
    shown = fill_frames(tracks, timeline)
    starts = np.array([track.first_frame for track in shown])
    ends = starts + [len(track.boxes) for track in shown]

    def draw(picture: np.ndarray, frame: int) -> None:
        scale = np.divide(picture.shape[1::-1] * 2, (video.width, video.height) * 2)
        trail_start = timeline.frame_at(timeline.times[frame] - TRAIL_S)
        for index in np.flatnonzero((starts <= frame) & (frame < ends)):
            track = shown[index]
            recent = slice(max(0, trail_start - track.first_frame), frame - track.first_frame + 1)
            _draw_track(picture, track, track.boxes[recent] * scale)

    write_playback(video, timeline, frames, path, mask=mask, draw=draw, progress=progress)


def _draw_track(picture: np.ndarray, track: ShownTrack, boxes: np.ndarray) -> None:
    colour = tuple(bytes.fromhex(colour_of(track.label)[1:]))
    thickness = max(2, picture.shape[0] // 240)
    trail = np.round((boxes[:, :2] + boxes[:, 2:]) / 2).astype(np.int32)
    cv2.polylines(picture, [trail], False, colour, thickness, cv2.LINE_AA)
    x1, y1, x2, y2 = np.round(boxes[-1]).astype(int).tolist()
    cv2.rectangle(picture, (x1, y1), (x2, y2), colour, thickness)
    text, size = f"{track.label} {track.track_id}", max(0.4, picture.shape[0] / 900)
    (width, height), below = cv2.getTextSize(text, cv2.FONT_HERSHEY_SIMPLEX, size, 1)
    top = max(0, y1 - height - below - 2)
    cv2.rectangle(picture, (x1 - 1, top), (x1 + width + 4, top + height + below + 2), colour, -1)
    cv2.putText(picture, text, (x1 + 2, top + height), cv2.FONT_HERSHEY_SIMPLEX, size, (0, 0, 0))
