"""Copies of a range of frames for the browser: upright, square pixels, pictures only."""

from collections.abc import Callable, Iterator
from pathlib import Path

import av
import numpy as np
import pandas as pd

from surgiskill.progress import Progress, no_progress
from surgiskill.video.covers import Covers, cover_rgb, cover_yuv, make_mask
from surgiskill.video.decode import deinterlace, read_pictures
from surgiskill.video.encode import fit_size, write_mp4
from surgiskill.video.probe import Video
from surgiskill.video.timeline import Timeline

SHORT_SIDE_PX = 720


def write_playback(
    video: Video,
    timeline: Timeline,
    frames: range,
    path: Path,
    *,
    mask: pd.DataFrame | None = None,
    draw: Callable[[np.ndarray, int], None] | None = None,
    progress: Progress = no_progress,
) -> None:
    """Copy the frames with their own timing, the first at time 0.

    `draw` may paint on each RGB picture, and is told its frame number. The `mask` goes over that.
    """
    size = fit_size(video.width, video.height, SHORT_SIDE_PX)
    start_s = timeline.time_at(frames.start)
    covers = Covers(make_mask() if mask is None else mask)
    scale = np.divide(size * 2, (video.width, video.height) * 2)
    hidden = cover_rgb(np.zeros((*size[::-1], 3), np.uint8), np.full((1, 4), np.nan))
    boxes = np.zeros((0, 4))  # of the picture in hand

    def pictures() -> Iterator[tuple[float, np.ndarray | av.VideoFrame]]:
        nonlocal boxes
        decoded = read_pictures(video, timeline, frames, progress)
        for picture in deinterlace(decoded) if video.interlaced else decoded:
            boxes = covers.on(picture.frame) * scale
            if np.isnan(boxes).any():
                yield picture.time_s - start_s, hidden
            elif draw or picture.quarter_turns:
                rgb = picture.to_rgb(*size)
                if draw:
                    draw(rgb, picture.frame)
                yield picture.time_s - start_s, rgb
            else:
                yield picture.time_s - start_s, picture.stored

    def retouch(frame: av.VideoFrame) -> None:
        if len(boxes) and not np.isnan(boxes).any():
            cover_yuv(frame, boxes)

    fps = len(frames) / (timeline.time_at(frames.stop) - start_s)
    write_mp4(path, pictures(), size, fps, retouch)
