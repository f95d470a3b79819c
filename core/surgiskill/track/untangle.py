"""Undo swaps between two like instruments, with hindsight.

Where two touch, one sample cannot tell which is which. Their shafts can, once they have parted.
"""

import numpy as np
import pandas as pd

from surgiskill.track.naming import best_path
from surgiskill.track.poses import place_boxes

_TOUCHING = 1.0  # lengths between two centres
_CONTEXT_S = 30  # of a track, before and after it meets another
_MAX_RANK = 4  # of a sample's boxes by score: there are no more ports than that
# The seconds of clear shafts that it takes to believe in a swap: at least, and for a length apart.
_SWAP_S, _APART_S = 0.6, 1.0


def untangle(boxes: pd.DataFrame, entries: np.ndarray, rate_hz: float) -> np.ndarray:
    """The `track_id` of boxes sorted by sample. An entry is from 0 to 1 long as it is clear."""
    ids, samples = boxes["track_id"].to_numpy(copy=True), boxes["sample"].to_numpy()
    (centres, lengths), labels = place_boxes(boxes, 1, 1), boxes["label"].to_numpy()
    tracks, done = dict(boxes.groupby("track_id").indices), set()
    for i, j in _find_touches(samples, labels, centres, lengths) if entries.any() else []:
        if (pair := (min(ids[i], ids[j]), max(ids[i], ids[j]))) in done:
            continue
        done.add(pair)
        whole = [tracks[each] for each in pair]
        both = _near_overlap(whole, samples, round(_CONTEXT_S * rate_hz))
        rows = np.sort(np.concatenate(both))
        seen, at = np.unique(samples[rows], return_inverse=True)
        # Their entries, one against the other, point one way until a swap and the other way after.
        usual = np.mean([entries[own].sum() / (np.abs(entries[own]).sum() + 1) for own in both])
        signed = (entries[rows] - np.abs(entries[rows]) * usual) * np.where(
            ids[rows] == pair[0], 1, -1
        )
        along = np.bincount(at, (signed * np.exp(-0.5j * np.angle(signed @ signed))).real)
        one, other = (np.interp(seen, samples[own], centres[own], np.nan, np.nan) for own in both)
        apart = np.abs(one - other) / np.median(lengths[rows])
        costs = _SWAP_S + _APART_S * np.maximum(apart[:-1], apart[1:]) ** 2
        costs[np.isnan(costs)] = np.inf  # one of them has not begun, or has ended
        ways = np.array(
            best_path((along > 0).tolist(), (abs(along) / rate_hz).tolist(), costs.tolist())
        )
        swapped = rows[(ways != ways[0])[at]]
        if swapped.size:
            every = np.sort(np.concatenate(whole))
            if ways[-1] != ways[0]:
                swapped = np.append(swapped, every[every > rows[-1]])
            ids[swapped] = sum(pair) - ids[swapped]
            tracks |= {each: every[ids[every] == each] for each in pair}
    return ids


def _near_overlap(tracks: list[np.ndarray], samples: np.ndarray, reach: int) -> list[np.ndarray]:
    """Their rows around the time that they share, so that a long track is not read again whole."""
    first, last = max(samples[own[0]] for own in tracks), min(samples[own[-1]] for own in tracks)
    window = samples.searchsorted([first - reach, last + reach + 1])
    return [own[slice(*own.searchsorted(window))] for own in tracks]


def _find_touches(
    samples: np.ndarray, labels: np.ndarray, centres: np.ndarray, lengths: np.ndarray
) -> list[list[int]]:
    rank, touches = np.arange(len(samples)) - samples.searchsorted(samples), []
    for step in range(1, _MAX_RANK):
        j = np.flatnonzero((rank >= step) & (rank < _MAX_RANK))
        i = j - step
        is_near = np.abs(centres[i] - centres[j]) < _TOUCHING * np.maximum(lengths[i], lengths[j])
        touches += np.column_stack([i, j])[is_near & (labels[i] == labels[j])].tolist()
    return sorted(touches)
