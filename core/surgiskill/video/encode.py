"""Write MP4 files that every browser plays and seeks exactly."""

from collections.abc import Callable, Iterable
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from av.video.reformatter import VideoReformatter

from surgiskill.files import replacing

_TICK = Fraction(1, 90_000)
_BT709, _LIMITED_RANGE = 1, 1  # FFmpeg's numbers for them


def fit_size(width: int, height: int, short_side: int) -> tuple[int, int]:
    """The size scaled down to `short_side` at most, and made even as H.264 needs."""
    scale = min(1, short_side / min(width, height))
    return max(2, 2 * round(width * scale / 2)), max(2, 2 * round(height * scale / 2))


def write_mp4(
    path: Path,
    pictures: Iterable[tuple[float, np.ndarray | av.VideoFrame]],
    size: tuple[int, int],
    fps: float,
    retouch: Callable[[av.VideoFrame], None] | None = None,
) -> None:
    """Write each picture at its time in seconds, with no audio or metadata. Arrays are RGB.

    `fps` only sets how long the last picture lasts. `retouch` gets each picture, as yuv420p,
    before the next one is asked for.
    """
    options = {"movflags": "faststart", "fflags": "bitexact"}
    with replacing(path) as partial, av.open(partial, "w", "mp4", options) as file:
        stream = file.add_stream(
            "libx264",
            rate=Fraction(fps).limit_denominator(1001),
            # Closed captions travel with decoded pictures, and `a53cc` would write them again.
            options={"preset": "superfast", "crf": "21", "g": "15", "bf": "0", "a53cc": "0"},
        )
        codec, stream.time_base = stream.cctx, _TICK
        codec.width, codec.height = size
        codec.pix_fmt, codec.thread_type = "yuv420p", "AUTO"
        codec.time_base, codec.colorspace, codec.color_range = _TICK, _BT709, _LIMITED_RANGE
        codec.color_primaries = codec.color_trc = _BT709
        scaler = VideoReformatter()

        def mux(packets: list[av.Packet]) -> None:
            for packet in packets:
                packet.duration = round(1 / (fps * _TICK))
                file.mux(packet)

        for time_s, picture in pictures:
            if isinstance(picture, np.ndarray):
                picture = av.VideoFrame.from_numpy_buffer(picture)
            frame = scaler.reformat(
                picture,
                *size,
                "yuv420p",
                dst_colorspace="ITU709",
                dst_color_range="MPEG",
                threads=1,
            )
            if retouch:
                retouch(frame)
            frame.pts, frame.time_base = round(time_s / _TICK), _TICK
            frame.pict_type = av.video.frame.PictureType.NONE  # or the source's keyframes hold
            mux(stream.encode(frame))
        mux(stream.encode())
