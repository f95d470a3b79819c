"""Open a video file and say what it holds."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import av
from av.container import InputContainer
from av.video.stream import VideoStream

from surgiskill import limits
from surgiskill.errors import InputError
from surgiskill.video.parts import name_parts

VIDEO_SUFFIXES = {
    *(".3gp", ".asf", ".avi", ".dv", ".flv", ".m2ts", ".m4v", ".mkv", ".mov", ".mp4"),
    *(".mpeg", ".mpg", ".mts", ".mxf", ".ogv", ".ts", ".vob", ".webm", ".wmv"),
}
_SHAPE_SLACK = 0.025  # 720×576 and 704×576 are both meant as 4:3
# Containers only. FFmpeg also reads playlists, which would let a file fetch other files or hosts.
_SAFE = {
    "format_whitelist": "asf,avi,dv,flv,matroska,mov,mpeg,mpegts,mxf,ogg",
    "protocol_whitelist": "file",
    "enable_drefs": "0",  # a MOV can say that its pictures are in another file
}
# Opening a file decodes a picture already, and the size can change at any later one.
_DECODING = {"max_pixels": str(limits.SIDE_PX**2)}


@dataclass(frozen=True)
class Video:
    """A file that has pictures. `width` and `height` are as displayed.

    One with `parts` is those files end to end, at the first's size. Its `path` only names it.
    """

    path: Path
    width: int
    height: int
    quarter_turns: int  # anticlockwise, from stored to displayed
    interlaced: bool
    parts: tuple[Video, ...] = ()


@contextmanager
def open_stream(path: Path) -> Iterator[tuple[InputContainer, VideoStream]]:
    """The file and its picture stream. FFmpeg's errors become an InputError."""
    if not os.path.isfile(path):  # noqa: PTH113 (it takes any name, however long)
        raise InputError(f"{path.name}: there is no such file.")
    streams = []
    try:
        with av.open(path, options=_SAFE | _DECODING) as container:
            cover = av.stream.Disposition.attached_pic
            streams = [s for s in container.streams.video if not s.disposition & cover]
            if not streams:
                cause = "holds only audio" if container.streams.audio else "holds no video"
                raise InputError(f"{path.name}: {cause}.")
            if streams[0].cctx is None:
                raise InputError(f"{path.name}: its video codec is not supported.")
            streams[0].cctx.options = dict(_DECODING)
            yield container, streams[0]
    except av.FFmpegError as error:
        if streams and isinstance(error, av.error.ArgumentError):  # all that max_pixels gives
            cause = f"is damaged, or its pictures are over {limits.SIDE_PX} pixels a side"
            raise InputError(f"{path.name}: {cause}.") from error
        raise InputError(f"{path.name}: {_cause(path, error)}.") from error


def _cause(path: Path, error: av.FFmpegError) -> str:
    if isinstance(error, OSError):
        return f"cannot be read ({error.strerror})"
    with path.open("rb") as file:
        head = file.read(16)
    if not head:
        return "the file is empty"
    if head[4:8] == b"ftyp":
        return "the video is cut off or damaged: its index is missing or unreadable"
    return "not a video file, or one that is damaged or in an unsupported format"


def probe(path: Path | str | Sequence[Path | str]) -> Video:
    """Check that the file is a video whose first picture decodes. Several are joined, as given."""
    paths = [Path(path)] if isinstance(path, Path | str) else [Path(each) for each in path]
    return join_videos([_probe_file(each) for each in paths])


def read_length_s(path: Path) -> float:
    """How long the file says that it is, or 0."""
    with open_stream(path) as (container, _):
        return (container.duration or 0) / av.time_base


def join_videos(parts: Sequence[Video], path: Path | None = None) -> Video:
    """The parts as one video, which `path` names. They may differ in anything but their shape."""
    if not parts:
        raise InputError("No video file was given.")
    first, paths = parts[0], [part.path for part in parts]
    for i, part in enumerate(parts):
        if part.path in paths[:i]:
            raise InputError(f"{part.path.name}: is given twice as a part of one recording.")
        if abs(part.width * first.height / (part.height * first.width) - 1) > _SHAPE_SLACK:
            raise InputError(
                f"{part.path.name}: its pictures are {part.width}×{part.height}, another shape "
                f"than {first.path.name}'s {first.width}×{first.height}, so the two cannot be "
                "one recording."
            )
    if len(parts) == 1:
        return first
    interlaced = any(part.interlaced for part in parts)
    return replace(first, path=path or name_parts(paths), interlaced=interlaced, parts=tuple(parts))


def _probe_file(path: Path) -> Video:
    with open_stream(path) as (container, stream):
        limits.check_sides(path.name, stream.cctx.width, stream.cctx.height)
        limits.check_length(path.name, (container.duration or 0) / av.time_base, stream.frames)
        frames = (f for packet in container.demux(stream) for f in decode_packet(packet))
        if (first := next(frames, None)) is None:
            raise InputError(f"{path.name}: the video is cut off or damaged: no picture decodes.")
        size = (round(first.width * (stream.sample_aspect_ratio or 1)), first.height)
        limits.check_sides(path.name, max(first.width, size[0]), first.height)
        if min(size) < 2:
            raise InputError(f"{path.name}: its pictures are only {size[0]}×{size[1]} pixels.")
        turns = round(first.rotation / 90) % 4
        width, height = size[::-1] if turns % 2 else size
        return Video(path, width, height, turns, first.interlaced_frame)


def decode_packet(packet: av.Packet) -> list[av.VideoFrame]:
    """The pictures that a packet completes. A damaged packet completes none."""
    try:
        return packet.decode()
    except av.InvalidDataError, av.error.PermissionError:  # some decoders just return -1
        return []
