"""Boxes that the Annotate page offers. None is stored until a person accepts it."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from surgiskill.boxes import XYXY
from surgiskill.errors import InputError
from surgiskill.labels import INSTRUMENT
from surgiskill.study.annotation.drawn import read_layer
from surgiskill.study.annotation.following import MAX_GAP_S, follow_tracks
from surgiskill.study.annotation.sheets import Sheet
from surgiskill.study.detection.detectors import get_detector
from surgiskill.study.pictures import read_frames
from surgiskill.study.recordings import get_recording
from surgiskill.study.store import Study


def follow_sheet(study: Study, sheet: Sheet, frames: range) -> pd.DataFrame:
    """The propagated boxes on these frames of a video's sheet."""
    if not sheet.has_video:
        raise InputError("Stills have no tracks to follow.")
    frames = range(max(frames.start, sheet.frames.start), min(frames.stop, sheet.frames.stop))
    timeline = get_recording(study, sheet.recording_id).timeline
    around = range(
        timeline.frame_at(timeline.time_at(frames.start) - MAX_GAP_S),
        timeline.frame_at(timeline.time_at(frames.stop) + MAX_GAP_S),
    )
    stored = read_layer(study, sheet.recording_id, sheet.layer_id, around)
    boxes = follow_tracks(study, sheet.recording_id, sheet.layer_id, stored, np.array(frames))
    return boxes[boxes["frame"].between(frames.start, frames.stop - 1)]


def propose_boxes(study: Study, sheet: Sheet, frames: Sequence[int]) -> pd.DataFrame:
    """The detector's `frame, label_id, score, x1, y1, x2, y2`, with the study's own labels."""
    sql = "select * from labels where kind = ? and not is_removed order by id desc"
    labels = study.rows(sql, [INSTRUMENT])
    ids = {row[name]: row["id"] for name in ("first_name", "name") for row in labels}
    wanted = sorted({frame for frame in frames if frame in sheet.shown})
    detector, rows = get_detector(study), []
    for frame, picture in read_frames(study, sheet.recording_id, wanted):
        size = picture.shape[1::-1] * 2
        for label, score, box in detector.find(picture):
            if label in ids:
                rows.append((frame, ids[label], score, *(box * size)))
    boxes = pd.DataFrame(rows, columns=["frame", "label_id", "score", *XYXY])
    # One instrument can come with two labels; the likelier is offered.
    return boxes.sort_values("score", ascending=False).drop_duplicates(["frame", *XYXY])
