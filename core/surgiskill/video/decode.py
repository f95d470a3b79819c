"""Decode pictures, each with the frame number and time that everything else uses."""

import itertools
import threading
import warnings
from collections.abc import Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import av
import av.filter
import numpy as np
from av.container import InputContainer
from av.video.reformatter import VideoReformatter

from surgiskill import limits
from surgiskill.errors import InputError, InputWarning
from surgiskill.progress import Progress, each_with_progress, no_progress
from surgiskill.threads import read_ahead, thread_limit
from surgiskill.video.probe import Video, decode_packet, open_stream
from surgiskill.video.timeline import (
    Timeline,
    announced_s,
    join_timelines,
    read_index,
    sample_number,
    time_to_next,
)

_SEEK_MARGIN_S = 15  # without an index a seek is rough, and a keyframe has to follow it
_local = threading.local()


@dataclass(frozen=True)
class Picture:
    """A decoded picture, still as the file stores it."""

    frame: int
    time_s: float
    stored: av.VideoFrame
    quarter_turns: int

    def to_rgb(self, width: int, height: int) -> np.ndarray:
        """The picture upright and at the given size."""
        if self.quarter_turns % 2:
            width, height = height, width
        if not hasattr(_local, "scaler"):  # setting one up costs more than using it
            _local.scaler = VideoReformatter()
        scaled = _local.scaler.reformat(
            self.stored, width, height, "rgb24", interpolation="AREA", threads=1
        )
        return np.ascontiguousarray(np.rot90(scaled.to_ndarray(), self.quarter_turns))


class Scan:
    """One pass that decodes and counts every picture. Afterwards, `timeline` is known."""

    def __init__(self, video: Video, progress: Progress = no_progress) -> None:
        self.video, self._progress = video, progress
        self._parts: list[Timeline] = []
        self._origin_s = 0.0  # of the file in hand

    @property
    def timeline(self) -> Timeline:
        return join_timelines(self._parts)

    def __iter__(self) -> Iterator[Picture]:
        self._parts, first, start_s = [], 0, 0.0
        for part, progress in each_with_progress(self.video.parts or [self.video], self._progress):
            for frame, (time_s, stored) in enumerate(self._scan_file(part, progress), first):
                if frame == first > 0:
                    start_s += time_to_next(self._parts[-1], self._origin_s)
                yield Picture(frame, start_s + time_s, stored, part.quarter_turns)
            first += len(self._parts[-1].times)

    def samples(self, rate_hz: float) -> Iterator[Picture]:
        """Only the first picture of each sample's interval."""
        for _, group in itertools.groupby(self, lambda p: sample_number(p.time_s, rate_hz)):
            yield next(group)

    def _scan_file(self, video: Video, progress: Progress) -> Iterator[tuple[float, av.VideoFrame]]:
        times: list[float] = []
        with open_stream(video.path) as (container, stream):
            length_s = (container.duration or 0) / av.time_base
            step = 1 / float(stream.guessed_rate or 25)
            shift, seekable = 0.0, True
            for stamp, stored in _stamped(container, stream):
                if not times:
                    self._origin_s = shift = stamp or 0.0
                    time_s = 0.0
                elif stamp is None:
                    time_s = times[-1] + step
                elif stamp - shift < times[-1] - 0.5:  # the recorder's clock started again
                    time_s = times[-1] + step
                    shift, seekable = stamp - time_s, False
                else:
                    time_s = stamp - shift if stamp - shift > times[-1] else times[-1] + step / 2
                times.append(time_s)
                limits.check_length(video.path.name, time_s, len(times))  # headers can lie
                progress(min(1, time_s / length_s) if length_s > 0 else 0)
                yield time_s, stored
            if not times:
                raise _damaged(video)
            self._parts.append(Timeline(np.array(times), self._origin_s, False, seekable))
            _warn_if_short(video, self._parts[-1], stream)


def _damaged(video: Video) -> InputError:
    return InputError(f"{video.path.name}: the video is damaged: no picture decodes.")


def _warn_if_short(video: Video, timeline: Timeline, stream: av.VideoStream) -> None:
    count, duration_s = len(timeline.times), timeline.duration_s
    if count < stream.frames:
        found = f"announces {stream.frames} frames but {count} decode"
    elif duration_s < announced_s(stream) - 0.5:
        found = f"announces {announced_s(stream):.1f} s but {duration_s:.1f} s decode"
    else:
        return
    message = f"{video.path.name}: the header {found}; the file may be cut off."
    warnings.warn(f"{message} Using the {count} frames.", InputWarning, stacklevel=2)


def read_timeline(video: Video, progress: Progress = no_progress) -> Timeline:
    """Every frame's time: from the file's index where that is reliable, else by decoding."""
    if video.parts:
        parts = each_with_progress(video.parts, progress)
        return join_timelines([read_timeline(*each) for each in parts])
    if timeline := read_index(video):
        return timeline
    scan = Scan(video, progress)
    for _ in scan:
        pass
    return scan.timeline


def read_pictures(
    video: Video,
    timeline: Timeline,
    frames: Sequence[int] | np.ndarray,
    progress: Progress = no_progress,
) -> Iterator[Picture]:
    """The given frames, which must ascend."""
    wanted, done, first = np.unique(frames), 0, 0
    for part, own in zip(video.parts or [video], timeline.parts or [timeline], strict=True):
        inside = wanted[(wanted >= first) & (wanted < first + len(own.times))]
        for frame, stored in read_ahead(_read_file(part, own, set((inside - first).tolist()))):
            done += 1
            progress(done / len(wanted))
            time_s = float(timeline.times[first + frame])
            yield Picture(first + frame, time_s, stored, part.quarter_turns)
        first += len(own.times)
    if not done:
        raise _damaged(video)
    if done < len(wanted):
        message = f"{len(wanted) - done} of the {len(wanted)} pictures needed are damaged"
        warnings.warn(f"{video.path.name}: {message}, and left out.", InputWarning, stacklevel=2)


def _read_file(
    video: Video, timeline: Timeline, wanted: set[int]
) -> Generator[tuple[int, av.VideoFrame]]:
    if not wanted:
        return
    read, last = _read_by_index if timeline.indexed else _read_by_count, max(wanted)
    for frame, stored in read(video, timeline, wanted):
        if frame in wanted:
            yield frame, stored
        if frame >= last:
            break


def deinterlace(pictures: Iterable[Picture]) -> Iterator[Picture]:
    """The same frames without combing. Small copies need none: scaling blends the fields."""
    for _, alike in itertools.groupby(pictures, lambda p: (p.stored.width, p.stored.height)):
        yield from _deinterlace(alike)


def _deinterlace(pictures: Iterable[Picture]) -> Iterator[Picture]:
    graph, first, waiting = av.filter.Graph(), None, []
    for picture in itertools.chain(pictures, [None]):
        if picture is not None:
            if first is None:
                first = picture.stored
                source = graph.add_buffer(
                    width=first.width,
                    height=first.height,
                    format=first.format,
                    time_base=first.time_base,
                )
                yadif = graph.add("yadif", "mode=send_frame:deint=interlaced")
                graph.link_nodes(source, yadif, graph.add("buffersink")).configure()
            waiting.append(picture)
            stored = picture.stored.reformat(first.width, first.height, first.format.name)
            stored.pts = picture.frame
            graph.vpush(stored)
        elif waiting:
            graph.vpush(None)
        if len(waiting) > (picture is not None):  # the filter looks one picture ahead
            yield replace(waiting.pop(0), stored=graph.vpull())


def _use_threads(stream: av.VideoStream) -> None:
    stream.cctx.thread_type, stream.cctx.thread_count = "AUTO", thread_limit()


def _stamped(
    container: InputContainer, stream: av.VideoStream
) -> Iterator[tuple[float | None, av.VideoFrame]]:
    _use_threads(stream)
    tick = float(stream.time_base or 0)
    by_slot = container.format.name == "avi"  # AVI has no display times, only an order
    for packet in container.demux(stream):
        for stored in decode_packet(packet):
            stamp = stored.dts if by_slot else stored.pts
            yield None if stamp is None else stamp * tick, stored


def _frame_of(timeline: Timeline, stamp_s: float) -> int | None:
    time_s = stamp_s - timeline.origin_s
    frame = int(timeline.times.searchsorted(time_s - 1e-6))
    return frame if frame < len(timeline.times) and timeline.times[frame] < time_s + 1e-6 else None


def _read_by_index(
    video: Video, timeline: Timeline, wanted: set[int]
) -> Iterator[tuple[int, av.VideoFrame]]:
    with open_stream(video.path) as (container, stream):
        _use_threads(stream)
        tick, codec = float(stream.time_base or 0), stream.cctx
        # A second early, since pictures just before a keyframe can depend on the one before.
        if (start_s := timeline.times[min(wanted)] - 1) > 0:
            container.seek(round((timeline.origin_s + start_s) / tick), stream=stream)
        # An unwanted H.264 picture that no other depends on need not be decoded at all.
        can_skip = codec.name == "h264"
        for packet in container.demux(stream):
            if can_skip and packet.pts is not None:
                is_wanted = _frame_of(timeline, packet.pts * tick) in wanted
                codec.skip_frame = "DEFAULT" if is_wanted else "NONREF"
            for stored in decode_packet(packet):
                if (frame := _frame_of(timeline, (stored.pts or 0) * tick)) is not None:
                    yield frame, stored


def _read_by_count(
    video: Video, timeline: Timeline, wanted: set[int]
) -> Iterator[tuple[int, av.VideoFrame]]:
    """Count on from a keyframe that the timeline knows, or else from the start."""
    first = min(wanted)
    start_s = timeline.times[first] - _SEEK_MARGIN_S
    if start_s > 0 and timeline.seekable:
        with open_stream(video.path) as (container, stream):
            container.seek(round((timeline.origin_s + start_s) * av.time_base))
            pictures = _stamped(container, stream)
            for stamp, stored in pictures:
                known = _frame_of(timeline, stamp) if stamp is not None else None
                if known is not None and known > first:
                    break
                if known is not None and stored.key_frame:
                    yield known, stored
                    yield from enumerate((later for _, later in pictures), known + 1)
                    return
    with open_stream(video.path) as (container, stream):
        yield from enumerate(stored for _, stored in _stamped(container, stream))
