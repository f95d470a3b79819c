"""One pass over a video's pictures, for the camera's motion and the looks of the boxes."""

import math
from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd

from surgiskill.boxes import XYXY
from surgiskill.detect.detector import Detector, Found
from surgiskill.progress import Progress, no_progress
from surgiskill.threads import map_in_order
from surgiskill.track.looks import LOOK_COLUMNS, Look, small_size, take_look
from surgiskill.track.scenes import follow_camera
from surgiskill.video.decode import Picture, read_pictures
from surgiskill.video.probe import Video
from surgiskill.video.timeline import DEFAULT_RATE_HZ, Timeline, sample_number


def watching_rate(rate_hz: float) -> float:
    """The camera cannot be followed at under 5 Hz, so rarer samples get pictures between them."""
    return rate_hz * math.ceil(DEFAULT_RATE_HZ / rate_hz)


def detect_and_watch(
    video: Video, pictures: Iterable[Picture], detector: Detector, rate_hz: float
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The samples' boxes with their looks, and the camera, from pictures at the watching rate."""
    size = video.width, video.height
    scaled, small, rows = detector.input_size(*size), small_size(*size), []

    def examine(marked: tuple[Picture, bool]) -> tuple[list[Found], Look]:
        picture, is_sample = marked
        rgb = picture.to_rgb(*scaled)
        found = detector.find(rgb) if is_sample else []
        boxes = np.array([each.box for each in found])
        return found, take_look(picture.frame, picture.time_s, rgb, small, boxes)

    def keep_boxes() -> Iterator[Look]:
        for found, look in map_in_order(examine, _mark_samples(pictures, rate_hz)):
            for (label, score, box), looks in zip(found, look.instruments, strict=True):
                rows.append((look.frame, label, score, *(box * (size * 2)), *looks))
            yield look

    camera = follow_camera(keep_boxes())
    types = {"frame": int, "label": "str", **dict.fromkeys(["score", *XYXY, *LOOK_COLUMNS], float)}
    return pd.DataFrame(rows, columns=list(types)).astype(types), camera


def _mark_samples(pictures: Iterable[Picture], rate_hz: float) -> Iterator[tuple[Picture, bool]]:
    start_s, last = None, -1
    for picture in pictures:
        start_s = picture.time_s if start_s is None else start_s
        sample = int(sample_number(picture.time_s - start_s, rate_hz))
        yield picture, rate_hz >= DEFAULT_RATE_HZ or sample > last
        last = sample


def watch_boxes(
    boxes: pd.DataFrame,
    video: Video,
    timeline: Timeline,
    frames: range,
    rate_hz: float,
    progress: Progress = no_progress,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """As `detect_and_watch`, for known boxes. A frame with boxes stands for its sample."""
    rows, rate_hz = boxes.groupby("frame").indices, watching_rate(rate_hz)
    wanted = np.concatenate([np.array(list(rows), int), timeline.samples(frames, rate_hz)])
    samples = sample_number(timeline.times[wanted] - timeline.times[frames.start], rate_hz)
    wanted = np.union1d(wanted[: len(rows)], wanted[np.unique(samples, return_index=True)[1]])
    corners = boxes[XYXY].to_numpy(float) / ((video.width, video.height) * 2)
    small = small_size(video.width, video.height)
    looks = np.full((len(boxes), len(LOOK_COLUMNS)), np.nan)

    def examine(picture: Picture) -> Look:
        own = rows.get(picture.frame, [])
        look = take_look(picture.frame, picture.time_s, picture.to_rgb(*small), small, corners[own])
        looks[own] = look.instruments
        return look

    camera = follow_camera(map_in_order(examine, read_pictures(video, timeline, wanted, progress)))
    return boxes.assign(**dict(zip(LOOK_COLUMNS, looks.T, strict=True))), camera
