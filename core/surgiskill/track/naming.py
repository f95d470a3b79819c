"""Settle each track's label, from the scores of all its boxes."""

import numpy as np
import pandas as pd

from surgiskill.boxes import XYXY, iou

# How many seconds of sure boxes it takes to believe that a track has passed to another instrument:
_AFTER_A_JUMP_S, _IN_PLAIN_SIGHT_S = 0.8, 20.0


def settle_labels(boxes: pd.DataFrame, rate_hz: float) -> pd.DataFrame:
    """Give each track the `label` with the greatest sum of scores. `detected_label` keeps a box's.

    A track is divided where its label changes for long, above all after a gap or a jump. The
    labels of a tool that the detector does not know flicker and score low, and divide nothing.
    """
    codes, names = pd.factorize(boxes["label"], sort=True)
    evidence = boxes["score"].to_numpy(float).clip(0.01, 1) / rate_hz
    corners, samples = boxes[XYXY].to_numpy(float), boxes["sample"].to_numpy()
    settled, starts = codes.copy(), np.empty(len(boxes), int)
    for rows in boxes.groupby("track_id").indices.values():
        if np.ptp(codes[rows]):
            gaps_s = np.diff(samples[rows]) / rate_hz
            held = iou(corners[rows[:-1]], corners[rows[1:]]) * np.exp(-2 * gaps_s)
            costs = _AFTER_A_JUMP_S + _IN_PLAIN_SIGHT_S * held
            settled[rows] = best_path(codes[rows].tolist(), evidence[rows].tolist(), costs.tolist())
        is_first = np.diff(settled[rows], prepend=-1) != 0
        starts[rows] = rows[is_first][is_first.cumsum() - 1]
    return boxes.assign(
        track_id=pd.factorize(starts)[0] + 1, label=names[settled], detected_label=boxes["label"]
    )


def best_path(labels: list[int], evidence: list[float], costs: list[float]) -> list[int]:
    """Viterbi's path: the most evidence, less the cost of each change from one box to the next."""
    totals, before = dict.fromkeys(sorted(set(labels)), 0.0), []
    for label, weight, cost in zip(labels, evidence, [0, *costs], strict=True):
        leader = max(totals, key=totals.__getitem__)
        changed = totals[leader] - cost
        before.append({each: leader for each, total in totals.items() if total < changed})
        totals = {each: max(total, changed) for each, total in totals.items()}
        totals[label] += weight
    path = [max(totals, key=totals.__getitem__)]
    for came_from in before[:0:-1]:
        path.append(came_from.get(path[-1], path[-1]))
    return path[::-1]
