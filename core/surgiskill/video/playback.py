"""Copies of a range of frames for the browser: upright, square pixels, pictures only."""

from collections.abc import Callable, Iterator
from pathlib import Path

import av
import numpy as np

from surgiskill.progress import Progress, no_progress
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
    draw: Callable[[np.ndarray, int], None] | None = None,
    progress: Progress = no_progress,
) -> None:
    """Copy the frames with their own timing, the first at time 0.

    `draw` may paint on each RGB picture, and is told its frame number.
    """
    size = fit_size(video.width, video.height, SHORT_SIDE_PX)
    start_s = timeline.time_at(frames.start)

    def pictures() -> Iterator[tuple[float, np.ndarray | av.VideoFrame]]:
        decoded = read_pictures(video, timeline, frames, progress)
        for picture in deinterlace(decoded) if video.interlaced else decoded:
            if draw or picture.quarter_turns:
                rgb = picture.to_rgb(*size)
                if draw:
                    draw(rgb, picture.frame)
                yield picture.time_s - start_s, rgb
            else:
                yield picture.time_s - start_s, picture.stored

    fps = len(frames) / (timeline.time_at(frames.stop) - start_s)
    write_mp4(path, pictures(), size, fps)
