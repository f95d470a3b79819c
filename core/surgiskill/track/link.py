"""The paper's step 3: link boxes into tracks with trackpy, and give each track one label."""

import threading
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
import trackpy
from scipy.optimize import linear_sum_assignment

from surgiskill.track.looks import CLEAR_ENTRY, LOOK_COLUMNS
from surgiskill.track.naming import settle_labels
from surgiskill.track.poses import find_poses, place_boxes
from surgiskill.track.trails import LONGEST_MEMORY_S, Sighting, Trail
from surgiskill.track.untangle import untangle

SEARCH_RANGE = 0.5  # in a picture of area 1, around where an instrument is expected

trackpy.quiet()
_lock = threading.Lock()  # trackpy numbers its points and tracks with global counters


def link_boxes(
    boxes: pd.DataFrame, width: int, height: int, rate_hz: float, camera: pd.DataFrame | None = None
) -> pd.DataFrame:
    """Add `track_id`, counted from 1 in order of appearance, to boxes sorted by `sample`.

    A `covered` box stays only if it goes on with a track of its own. `label` becomes the track's,
    and `detected_label` keeps the box's own.
    """
    boxes = boxes.assign(**{name: np.nan for name in LOOK_COLUMNS if name not in boxes})
    if boxes.empty:
        return boxes.assign(track_id=0, detected_label=boxes["label"])
    linker = _Linker(_sight(boxes, width, height, rate_hz, camera), rate_hz)
    boxes = boxes.assign(track_id=linker.run(boxes))
    boxes = boxes[~boxes.groupby("track_id")["covered"].transform("first")]
    boxes = settle_labels(boxes.assign(track_id=untangle(boxes, _entries(boxes), rate_hz)), rate_hz)
    return boxes.assign(entry_deg=boxes["entry_deg"].where(boxes["entry_weight"] > CLEAR_ENTRY))


def _entries(boxes: pd.DataFrame) -> np.ndarray:
    entry_deg, weight = boxes[["entry_deg", "entry_weight"]].fillna(0).to_numpy(float).T
    return (weight / (2 * CLEAR_ENTRY)).clip(0, 1) * np.exp(1j * np.radians(entry_deg))


def _sight(
    boxes: pd.DataFrame, width: int, height: int, rate_hz: float, camera: pd.DataFrame | None
) -> list[Sighting]:
    poses = find_poses(camera, boxes["frame"], width, height)
    columns = [
        boxes["sample"] / rate_hz,
        *place_boxes(boxes, width, height),
        poses.turn,
        poses.shift,
        _entries(boxes),
        boxes["shaft_light"].fillna(0),
        boxes["label"],
        boxes["score"].clip(0.01, 1),
        boxes["covered"],
    ]
    return list(map(Sighting, *(column.tolist() for column in columns), strict=True))


class _Linker:
    """trackpy finds who is near whom, and remembers the lost. The trails say what a link costs.

    trackpy numbers its points in the order given, so a point's `uuid` is its sighting's index.
    """

    def __init__(self, sightings: list[Sighting], rate_hz: float) -> None:
        self._sightings, self._rate_hz = sightings, rate_hz
        self._trails: dict[int, Trail] = {}
        self._now = sightings[0]

    def run(self, boxes: pd.DataFrame) -> list[int]:
        memory = max(1, round(LONGEST_MEMORY_S * self._rate_hz))
        # trackpy needs a level for each sample, but all gaps longer than its memory are alike.
        samples, scenes = boxes["sample"].to_numpy(), boxes["scene"].to_numpy()
        gaps = np.minimum(np.diff(samples, prepend=samples[0]), memory + 2)
        level = np.where(np.diff(scenes, prepend=scenes[0]), memory + 2, gaps).cumsum()
        levels = np.split(np.arange(len(level)), level.searchsorted(np.arange(1, level[-1] + 1)))
        options = {"memory": memory, "predictor": self._expect, "link_strategy": self._assign}
        ids: list[int] = []
        with _lock:
            for _, tracks in trackpy.link_iter(map(self._enter, levels), SEARCH_RANGE, **options):
                for track in tracks:
                    seen = self._sightings[len(ids)]
                    if track in self._trails:
                        self._trails[track].add(seen)
                    else:
                        self._trails[track] = Trail(seen, self._rate_hz)
                    ids.append(track)
        return ids

    def _enter(self, rows: np.ndarray) -> np.ndarray:
        if len(rows):
            self._now = self._sightings[rows[0]]
        return _as_pairs([self._sightings[row].centre for row in rows])

    def _expect(self, _: int, points: Iterable) -> np.ndarray:
        return _as_pairs([self._trails[point.track.id].expect(self._now) for point in points])

    def _assign(self, sources: set, targets: set, *_: Any, **__: Any) -> tuple[list, list]:
        """The best links, in polynomial time: trackpy's own solvers refuse crowded frames."""
        old, new = (sorted(points, key=lambda point: point.uuid) for points in (sources, targets))
        column = {point: i for i, point in enumerate(new)}
        gain = np.zeros((len(old), len(new)))  # of a link, over leaving its source unlinked
        for row, point in enumerate(old):
            trail = self._trails[point.track.id]
            for candidate, _distance in point.forward_cands:
                gain[row, column[candidate]] = trail.gain(self._sightings[candidate.uuid])
        best = zip(*linear_sum_assignment(gain, maximize=True), strict=True)
        links = {old[i]: new[j] for i, j in best if gain[i, j] > 0}
        born = [point for point in new if point not in links.values()]
        return old + [None] * len(born), [links.get(point) for point in old] + born


def _as_pairs(points: list[complex]) -> np.ndarray:
    return np.array(points, complex).view(float).reshape(-1, 2)
