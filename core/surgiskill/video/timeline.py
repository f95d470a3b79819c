"""When each frame is shown, and which frames are samples."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import av
import numpy as np

from surgiskill import limits
from surgiskill.errors import InputError
from surgiskill.video.probe import Video, decode_packet, open_stream

DEFAULT_RATE_HZ = 5.0
MAX_RATE_HZ = 240
TOLERANCE_S = 0.0015  # some containers round timestamps to a millisecond
MAX_LOST_S = 10


@dataclass(frozen=True)
class Timeline:
    """`times[frame]` is its `time_s`. `origin_s` is the first picture's timestamp in the file.

    In an `indexed` file each packet is one picture, and its timestamp names that picture. A file
    is `seekable` unless its clock starts again part of the way through. A video of several files
    has each one's own timeline in `parts`.
    """

    times: np.ndarray
    origin_s: float
    indexed: bool
    seekable: bool = True
    parts: tuple[Timeline, ...] = ()

    @property
    def duration_s(self) -> float:
        return self.time_at(len(self.times))

    def time_at(self, frame: int) -> float:
        """When a frame starts. One past the last frame is the end of the video."""
        if frame < len(self.times):
            return float(self.times[frame])
        if self.parts:
            return float(self.times[-len(self.parts[-1].times)]) + self.parts[-1].duration_s
        last_step = np.median(np.diff(self.times[-10:])) if len(self.times) > 1 else 0.04
        return float(self.times[-1] + last_step)

    def frame_at(self, time_s: float) -> int:
        """The first frame that starts at this time or later."""
        return int(np.searchsorted(self.times, time_s - TOLERANCE_S))

    def samples(self, frames: range, rate_hz: float) -> np.ndarray:
        """The frames of a range that are samples, counting time from its first."""
        return frames.start + sample_frames(self.times[frames.start : frames.stop], rate_hz)


def steady_timeline(frames: int, fps: float) -> Timeline:
    """Of frames that follow each other at one rate."""
    return Timeline(np.arange(frames) / fps, 0, indexed=True)


def time_to_next(part: Timeline, next_origin_s: float) -> float:
    """From a part's start to the next one's, which follows its last picture at once.

    But a stream that was split between keyframes has lost some, and its clock shows how long for.
    """
    by_clock_s = next_origin_s - part.origin_s
    runs_on = part.origin_s > 0 and 0 < by_clock_s - part.duration_s <= MAX_LOST_S
    return by_clock_s if runs_on else part.duration_s


def join_timelines(parts: Sequence[Timeline]) -> Timeline:
    if len(parts) == 1:
        return parts[0]
    starts = np.cumsum([0, *(time_to_next(a, b.origin_s) for a, b in itertools.pairwise(parts))])
    times = np.concatenate([start + part.times for start, part in zip(starts, parts, strict=True)])
    indexed, seekable = all(p.indexed for p in parts), all(p.seekable for p in parts)
    return Timeline(times, parts[0].origin_s, indexed, seekable, tuple(parts))


def check_rate(rate_hz: float) -> None:
    if not 0 < rate_hz <= MAX_RATE_HZ:
        raise InputError(f"The rate must be above 0 and at most {MAX_RATE_HZ}, not {rate_hz:g}.")


def sample_number(time_s: np.ndarray | float, rate_hz: float) -> np.ndarray:
    """The sample whose interval holds this time. A sample is its interval's first frame."""
    return np.floor((time_s + TOLERANCE_S) * rate_hz).astype(int)


def sample_frames(times: np.ndarray, rate_hz: float) -> np.ndarray:
    """The positions in `times` of the samples, counting time from the first entry."""
    return np.unique(sample_number(times - times[0], rate_hz), return_index=True)[1]


def read_index(video: Video) -> Timeline | None:
    """The timeline without decoding, or None where only decoding can tell.

    That is when packets may not be pictures: in other containers than MP4 and Matroska, with
    interlacing, with a start that depends on earlier pictures, or with a damaged end.
    """
    if video.parts:
        known = list(filter(None, map(read_index, video.parts)))
        return join_timelines(known) if len(known) == len(video.parts) else None
    with open_stream(video.path) as (container, stream):
        if video.interlaced or not container.format.name.startswith(("mov", "matroska")):
            return None
        if stream.cctx.name not in {"av1", "h264", "hevc", "libdav1d", "vp9"}:
            return None
        stamps, hidden, last_key = [], 0, None
        for packet in container.demux(stream):
            if not packet.size:
                continue
            last_key = packet if packet.is_keyframe else last_key
            if packet.pts is None or packet.is_corrupt or last_key is None:
                return None
            if packet.is_discard:  # before or after the part that an edit list shows
                hidden += 1
            else:
                stamps.append(packet.pts)
                limits.check_length(video.path.name, 0, len(stamps))
        ordered = np.unique(stamps)
        if not stamps or len(ordered) < len(stamps) or len(stamps) + hidden < stream.frames:
            return None
        if ordered[0] != stamps[0] and not hidden:
            return None
        if last_key is None or not (decode_packet(last_key) or stream.decode(None)):
            return None
        tick = float(stream.time_base or 0)
        timeline = Timeline((ordered - ordered[0]) * tick, float(ordered[0] * tick), indexed=True)
        limits.check_length(video.path.name, timeline.duration_s)
        is_short = not stream.frames and timeline.duration_s < announced_s(stream) - 0.5
        return None if is_short else timeline


def announced_s(stream: av.VideoStream) -> float:
    """The length that a Matroska header gives for a stream, or 0."""
    parts = stream.metadata.get("DURATION", "").split(":")
    try:
        length = sum(float(part) * 60**power for power, part in enumerate(reversed(parts)))
    except ValueError:
        return 0
    return length - float((stream.start_time or 0) * (stream.time_base or 0))
