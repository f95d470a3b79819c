"""Whether files that are named as parts run on into each other. `part2` can be a participant."""

import itertools
import warnings
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np
from av.container import InputContainer
from av.video.reformatter import VideoReformatter
from av.video.stream import VideoStream

from surgiskill.errors import InputError, InputWarning
from surgiskill.video.parts import group_parts, is_surely_part
from surgiskill.video.probe import decode_packet, open_stream
from surgiskill.video.timeline import MAX_LOST_S

_NEAR_S, _MOST_NEAR = 0.5, 120  # the pictures that show how fast things change at a file's end
_SIZE = (40, 30)
_NOISE_SHADES, _BLANK_SHADES = 1, 4  # of 255


class _Ends(NamedTuple):
    """A file's clocks, and small pictures from each end inwards."""

    clocks_s: tuple[float, float]  # its first timestamp, and when it was made; NaN if unknown
    length_s: float
    first: np.ndarray
    last: np.ndarray


def find_recordings(paths: Sequence[Path]) -> list[list[Path]]:
    """As `group_parts`, but parts that do not run on are each a recording."""
    groups = []
    for own in group_parts(paths):
        groups += [own] if run_on(own) else [[path] for path in own]
    return groups


def run_on(paths: Sequence[Path]) -> bool:
    """Whether each file starts where the one before ends. If not, there is a warning.

    A file that cannot be read tells nothing: its fault is named when the whole is read.
    """
    if len(paths) < 2 or all(map(is_surely_part, paths)):
        return True
    with suppress(InputError):
        ends = zip(paths, map(_read_ends, paths), strict=True)
        for (earlier, before), (later, after) in itertools.pairwise(ends):
            if not (_clock_runs_on(before, after) or _picture_runs_on(before, after)):
                message = (
                    f"{later.name}: neither its picture nor its clock runs on from "
                    f"{earlier.name}, so each file is a recording of its own. --join joins them."
                )
                warnings.warn(message, InputWarning, stacklevel=2)
                return False
    return True


def _clock_runs_on(before: _Ends, after: _Ends) -> bool:
    steps_s = np.subtract(after.clocks_s, before.clocks_s)
    return bool(
        ((steps_s > before.length_s / 2) & (abs(steps_s - before.length_s) <= MAX_LOST_S)).any()
    )


def _picture_runs_on(before: _Ends, after: _Ends) -> bool:
    """The picture changes across the joint no more than it does beside it. Black is no evidence."""
    last, first = before.last, after.first
    if not len(last) or not len(first) or min(last[0].std(), first[0].std()) < _BLANK_SHADES:
        return False
    across = abs(last[0] - first[0])
    beside = np.concatenate([abs(own - own[0]) for own in (last, first)])
    # The median follows the background, and the mean the instruments too, which can jerk.
    return bool(
        np.median(across) <= np.median(beside, axis=(1, 2)).max() + _NOISE_SHADES
        and across.mean() <= 2 * beside.mean(axis=(1, 2)).max() + _NOISE_SHADES
    )


def _read_ends(path: Path) -> _Ends:
    with open_stream(path) as (container, stream):
        start_s, made_s = (container.start_time or 0) / av.time_base, np.nan
        with suppress(KeyError, OSError, OverflowError, ValueError):
            made_s = datetime.fromisoformat(container.metadata["creation_time"]).timestamp()
        length_s = (container.duration or 0) / av.time_base
        near = int(np.clip(_NEAR_S * float(stream.guessed_rate or 25), 2, _MOST_NEAR))
        first = _shrink(itertools.islice(_decode(container, stream), near))
    last = first[:0]
    for back_s in (_NEAR_S, 3 * MAX_LOST_S):  # without an index, a seek can pass the last keyframe
        with open_stream(path) as (container, stream):
            if length_s > back_s:
                container.seek(round((start_s + length_s - back_s) * av.time_base))
            if len(last := _shrink(deque(_decode(container, stream), near))):
                break
    return _Ends((start_s, made_s), length_s, first, last[::-1])


def _decode(container: InputContainer, stream: VideoStream) -> Iterator[av.VideoFrame]:
    return (frame for packet in container.demux(stream) for frame in decode_packet(packet))


def _shrink(frames: Iterable[av.VideoFrame]) -> np.ndarray:
    scaler = VideoReformatter()
    small = (scaler.reformat(frame, *_SIZE, "gray", interpolation="AREA") for frame in frames)
    return np.array([frame.to_ndarray() for frame in small], float)
