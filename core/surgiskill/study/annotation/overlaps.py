"""The agreement of each two layers, wherever both have annotated."""

import itertools
from collections.abc import Iterator

import numpy as np
import pandas as pd

from surgiskill.boxes import PROPOSED, XYXY
from surgiskill.rating.overlap import SAME_IOU, estimate_ratio, match_boxes, overlap_ranges
from surgiskill.study.annotation.drawn import read_layer
from surgiskill.study.annotation.layers import LAYER_NAME
from surgiskill.study.annotation.ranges import TIMED
from surgiskill.study.annotation.sheets import APPROVED, RANGES, SUBMITTED
from surgiskill.study.store import Study

_COUNTED = ["first", "second", "measure", "unit", "part", "whole"]


def compare_annotators(study: Study) -> pd.DataFrame:
    """`first, second, measure, value, low, high, count, recordings` for each two people or files.

    Boxes are compared on the frames that both checked: `boxes found by both` at an IoU of 0.5,
    the `IoU of paired boxes`, and the share of those with the `same label` or where `both took the
    detector's`. For each kind of range, the `overlap`
    is the time that both labelled alike over the time that either labelled. `count`
    is in boxes, pairs or seconds. Intervals resample recordings, and need three.
    """
    names = study.table(f"select id, {LAYER_NAME} as name from layers").set_index("id")["name"]
    counted = pd.DataFrame([*_count_boxes(study), *_count_ranges(study)], columns=_COUNTED)
    rows = []
    for (first, second, measure), own in counted.groupby(_COUNTED[:3], sort=False):
        units = own.groupby("unit")[["part", "whole"]].sum().astype(float)
        if whole := units["whole"].sum():
            estimate = estimate_ratio(*units.to_numpy().T)
            rows.append((names[first], names[second], measure, *estimate, whole, len(units)))
    columns = ["first", "second", "measure", "value", "low", "high", "count", "recordings"]
    return pd.DataFrame(rows, columns=columns)


def _count_boxes(study: Study) -> Iterator[tuple]:
    shared = study.table(
        "select recording_id, a.layer_id as first, b.layer_id as second, frame "
        "from seen_frames as a join seen_frames as b using (recording_id, frame) "
        "where a.layer_id < b.layer_id and a.is_checked and b.is_checked"
    )
    for (recording_id, *pair), own in shared.groupby(["recording_id", "first", "second"]):
        span = range(int(own["frame"].min()), int(own["frame"].max()) + 1)
        a, b = (_by_frame(read_layer(study, recording_id, each, span)) for each in pair)
        boxes, overlaps, same, copied = 0, [], 0, 0
        for frame in own["frame"]:
            boxes += sum(len(each[frame][0]) for each in (a, b) if frame in each)
            if frame in a and frame in b:
                rows, columns, found = match_boxes(a[frame][0], b[frame][0])
                overlaps += found.tolist()
                same += (a[frame][1][rows] == b[frame][1][columns]).sum()
                copied += (a[frame][2][rows] & b[frame][2][columns]).sum()
        both = 2 * sum(each >= SAME_IOU for each in overlaps)
        yield *pair, "boxes found by both", recording_id, both, boxes
        yield *pair, "IoU of paired boxes", recording_id, sum(overlaps), len(overlaps)
        yield *pair, "same label", recording_id, same, len(overlaps)
        yield *pair, "both took the detector's", recording_id, copied, len(overlaps)


def _by_frame(boxes: pd.DataFrame) -> dict[int, list[np.ndarray]]:
    """The corners, the labels, and whether each is a detector's."""
    columns = [
        each.to_numpy() for each in (boxes[XYXY], boxes["label"], boxes["origin"] == PROPOSED)
    ]
    frames = boxes.groupby("frame").indices.items()
    return {frame: [column[rows] for column in columns] for frame, rows in frames}


def _count_ranges(study: Study) -> Iterator[tuple]:
    """In a batch, over the clips that both handed in. Outside one, over the whole recording."""
    ranges = study.table(TIMED)
    sheets = study.rows(
        "select recording_id, layer_id, start_s, end_s, state from sheets "
        "join batches on batches.id = batch_id where kind = ?",
        [RANGES],
    )
    spans: dict[int, dict[int, set]] = {}  # by recording and layer
    for row in sheets:
        own = spans.setdefault(row["recording_id"], {}).setdefault(row["layer_id"], set())
        if row["state"] in (SUBMITTED, APPROVED):
            own.add((row["start_s"], row["end_s"]))
    is_shared = ranges.groupby("recording_id")["layer_id"].transform("nunique") > 1
    ranges = ranges[is_shared | ranges["recording_id"].isin(spans)]
    for (recording_id, kind), lane in ranges.groupby(["recording_id", "kind"]):
        given = spans.get(recording_id, {})
        for pair in itertools.combinations(sorted({*lane["layer_id"], *given}), 2):
            limits = [given[each] for each in pair if each in given] or [{(0, np.inf)}]
            a, b = (lane[lane["layer_id"] == each] for each in pair)
            for span in set.intersection(*limits):
                yield *pair, f"{kind} overlap", recording_id, *overlap_ranges(a, b, *span)
