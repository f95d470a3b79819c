"""Work out a mask: burned-in text, and stretches outside the body."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from surgiskill.boxes import area, intersection
from surgiskill.detect.text import find_text, working_size
from surgiskill.progress import Progress, no_progress
from surgiskill.threads import map_in_order
from surgiskill.track.looks import small_size, take_look
from surgiskill.track.scenes import INSIDE_SHARE, OUTSIDE_SHARE
from surgiskill.video.covers import OUTSIDE_BODY, TEXT, make_mask
from surgiskill.video.decode import Picture, read_pictures
from surgiskill.video.probe import Video
from surgiskill.video.timeline import Timeline

RATE_HZ = 2
_REACH_S = 2  # how far around its frames a search looks, and how far doubt spreads a stretch
_GAP_S = 5  # what comes back within this time is taken to have stayed
_SURE, _LIKELY = 0.9, 0.7  # scores of text seen once, and of text seen again and again in one place
_AGAIN = 4
_FAINT = 0.5
_MAX_LETTER = 0.06  # of the picture's height: larger text gets no larger margin
_MAX_THICKER = 4  # times a line's thickness: beyond that, a box over it is something else
_DARK = 0.02


@dataclass(frozen=True)
class Seen:
    """One picture: its `find_text`, and its share of tissue, which is NaN if it is black."""

    frame: int
    lines: np.ndarray
    tissue_share: float


@dataclass
class _Place:
    """Where text was seen, and on which samples."""

    box: np.ndarray
    scores: dict[int, float] = field(default_factory=dict)

    @property
    def is_text(self) -> bool:
        scores = np.array(list(self.scores.values()))
        return bool(scores.max() >= _SURE or (scores >= _LIKELY).sum() >= _AGAIN)


def measure_tissue(picture: np.ndarray) -> float:
    look = take_look(0, 0, picture, small_size(*picture.shape[1::-1]), np.zeros((0, 4)))
    return look.tissue_share if look.light > _DARK else np.nan


def shows_inside(tissue_shares: Sequence[float] | np.ndarray) -> bool:
    """A bench has no tissue, so only a recording with an inside can be outside the body."""
    return bool(np.mean(np.greater(tissue_shares, INSIDE_SHARE)) > 0.1)


def search_still(picture: np.ndarray, frame: int, has_inside: Callable[[], bool]) -> pd.DataFrame:
    """The mask of one RGB picture. `has_inside` says whether others of its folder show tissue."""
    if measure_tissue(picture) < OUTSIDE_SHARE and has_inside():
        return make_mask([(frame, frame + 1, *[np.nan] * 4, OUTSIDE_BODY)])
    places = _gather([find_text(picture)], picture.shape[1::-1])
    return make_mask((frame, frame + 1, *place.box, TEXT) for place in places)


def search_video(
    video: Video,
    timeline: Timeline,
    frames: range,
    has_inside: Callable[[], bool] = lambda: False,
    progress: Progress = no_progress,
) -> pd.DataFrame:
    """The mask of a range of frames. `has_inside` says whether other parts show tissue."""
    times, size = timeline.times, working_size(video.width, video.height)
    around = range(
        timeline.frame_at(times[frames.start] - _REACH_S),
        max(frames.stop, timeline.frame_at(times[frames[-1]] + _REACH_S)),
    )

    def examine(picture: Picture) -> Seen:
        rgb = picture.to_rgb(*size)
        return Seen(picture.frame, find_text(rgb), measure_tissue(rgb))

    samples = np.union1d(timeline.samples(around, RATE_HZ), around[-1])
    seen = list(map_in_order(examine, read_pictures(video, timeline, samples, progress)))
    return draw_mask(seen, timeline, frames, (video.width, video.height), has_inside)


def draw_mask(
    seen: Sequence[Seen],
    timeline: Timeline,
    frames: range,
    size: tuple[int, int],
    has_inside: Callable[[], bool],
) -> pd.DataFrame:
    """Each cover lasts from just after the last sample without it to the next one without it."""
    samples = np.array([each.frame for each in seen])
    times = timeline.times[samples]
    starts = np.append(frames.start, samples[:-1] + 1).clip(frames.start)
    ends = np.append(samples[1:], frames.stop).clip(None, frames.stop)
    shares = np.array([each.tissue_share for each in seen])
    is_outside = shares < OUTSIDE_SHARE
    is_outside &= is_outside.any() and (shows_inside(shares) or has_inside())
    # The way in and out shows skin, which has the colour of tissue.
    is_near = (np.abs(times[:, None] - times[is_outside]) <= _REACH_S).any(axis=1)
    outside = _find_runs(times, np.flatnonzero(is_near & (shares < INSIDE_SHARE)), _GAP_S)
    rows: list[tuple] = [(starts[a], ends[b], *[np.nan] * 4, OUTSIDE_BODY) for a, b in outside]
    for place in _gather([each.lines for each in seen], size):
        gap_s = np.inf if len(place.scores) >= _AGAIN else 2.5 / RATE_HZ
        for a, b in _find_runs(times, np.array(list(place.scores)), gap_s):
            if any(first <= a and b <= last for first, last in outside):
                continue
            if b - a >= _AGAIN:  # it may have been lost in a glare up to either end
                a = 0 if times[a] - times[0] <= _GAP_S else a - 1
                b = len(times) - 1 if times[-1] - times[b] <= _GAP_S else b + 1
            rows.append((starts[a], ends[b], *place.box, TEXT))
    return make_mask(row for row in rows if row[0] < row[1])


def _find_runs(times: np.ndarray, marked: np.ndarray, gap_s: float) -> list[tuple[int, int]]:
    """The first and last of each run of marked samples, across short gaps."""
    runs = np.split(marked, np.flatnonzero(np.diff(times[marked]) > gap_s) + 1)
    return [(run[0], run[-1]) for run in runs if len(run)]


def _gather(lines: Sequence[np.ndarray], size: Sequence[int]) -> list[_Place]:
    """The places of text, in pixels and with a margin. Faint lines count where clear ones were."""
    found = [
        (row[4], sample, row[:4] * np.tile(size, 2))
        for sample, own in enumerate(lines)
        for row in own[own[:, 4] >= _FAINT]
    ]
    places: list[_Place] = []
    clearest = np.zeros((0, 4))  # of each place
    for score, sample, box in sorted(found, key=lambda each: -each[0]):
        same = np.flatnonzero(_is_same_line(clearest, box))
        if not len(same) and score >= _LIKELY:
            places.append(_Place(box, {sample: score}))
            clearest = np.vstack([clearest, box])
        for place in (places[i] for i in same):
            place.scores.setdefault(sample, score)
            place.box = _join(place.box, box)
    return [
        _Place(_widen(place.box, size), dict(sorted(place.scores.items())))
        for place in places
        if place.is_text
    ]


def _is_same_line(boxes: np.ndarray, box: np.ndarray) -> np.ndarray:
    """Burned-in text keeps its top and bottom, where lettering on an instrument wanders."""
    sides = box[2:] - box[:2]
    edges = [sides.argmin(), sides.argmin() + 2]
    is_level = (np.abs(boxes - box)[:, edges] <= 0.45 * sides.min()).all(axis=1)
    is_level &= sides.min() <= _MAX_THICKER * (boxes[:, 2:] - boxes[:, :2]).min(axis=1)
    return is_level & (intersection(boxes, box) > 0.3 * np.minimum(area(boxes), area(box)))


def _join(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.append(np.minimum(a[:2], b[:2]), np.maximum(a[2:], b[2:]))


def _widen(box: np.ndarray, size: Sequence[int]) -> np.ndarray:
    """More along the line than across it, for a first or last letter that was missed."""
    sides = box[2:] - box[:2]
    margin = min(sides.min(), _MAX_LETTER * min(size)) * np.where(sides == sides.max(), 1.2, 0.3)
    return np.append(box[:2] - margin, box[2:] + margin).round().clip(0, np.tile(size, 2))
