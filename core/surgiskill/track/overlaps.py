"""The paper's step 2: one box for one instrument."""

import numpy as np
import pandas as pd

from surgiskill.boxes import XYXY, area, intersection, iou
from surgiskill.labels import BAG

_SURELY_SAME_IOU = 0.6


def mark_overlaps(boxes: pd.DataFrame) -> pd.DataFrame:
    """Mark as `covered` each box that may show the same instrument as a more confident one.

    It may if they share a label and their IoU is over 0.1, or if either one's area is under 1.5
    times what they share. An instrument that reaches into a bag is not the bag. Two instruments
    that meet look the same way, so only a box that nearly equals another is dropped here.
    """
    boxes = boxes.sort_values(["sample", "score"], ascending=[True, False], ignore_index=True)
    corners = boxes[XYXY].to_numpy(float)
    labels, is_bag = pd.factorize(boxes["label"])[0], (boxes["label"] == BAG).to_numpy()
    rank = boxes.groupby("sample").cumcount().to_numpy()
    best = np.arange(len(boxes)) - rank  # the row of each sample's most confident box
    keep, covered = np.ones(len(boxes), bool), np.zeros(len(boxes), bool)
    for place in range(rank.max(initial=0)):  # all samples at once, most confident first
        weak = np.flatnonzero(rank > place)
        strong = best[weak] + place
        a, b = corners[strong], corners[weak]
        overlap = iou(a, b)
        inside = np.minimum(area(a), area(b)) < 1.5 * intersection(a, b)
        inside &= (is_bag[strong] == is_bag[weak]) | (overlap > 0.7)
        same = inside | ((labels[strong] == labels[weak]) & (overlap > 0.1))
        covered[weak[same & ~covered[strong]]] = True
        keep[weak[same & keep[strong] & (overlap > _SURELY_SAME_IOU)]] = False
    return boxes.assign(covered=covered)[keep].reset_index(drop=True)
