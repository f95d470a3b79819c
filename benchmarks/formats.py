"""Import a data set, send it through each format into a new study, and time that.

python benchmarks/formats.py [FOLDER]

FOLDER is m2cai16-tool-locations, or any other that `surgiskill import` takes. 100,000 made-up boxes
on a video's frames are then written and read, without a study or pictures.
"""

import shutil
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import surgiskill
from surgiskill.boxes import XYXY
from surgiskill.formats.annotations import WRITERS
from surgiskill.study.annotation.drawn import get_boxes
from surgiskill.study.pictures import list_stills

BOXES, BOXES_A_FRAME = 100_000, 4


def timed(work, *arguments):
    """The result, and the seconds on the clock and of the processor."""
    start, used = time.perf_counter(), time.process_time()
    result = work(*arguments)
    return result, f"{time.perf_counter() - start:.1f} ({time.process_time() - used:.1f})"


def contents(study):
    """The annotated pictures and the boxes, by the pictures' names."""
    stills = list_stills(study)
    return [each.merge(stills).sort_values("name", kind="stable") for each in get_boxes(study)]


def round_trips(folder, scratch):
    study = surgiskill.Study(scratch / "study", create=True)
    added, seconds = timed(surgiskill.import_path, study, folder)
    frames, boxes = contents(study)
    outside = (boxes[["x1", "y1"]] < 0).any(axis=1) | (boxes["x2"] > boxes["width"])
    outside |= boxes["y2"] > boxes["height"]
    print(f"{added} {len(boxes):,} boxes, {outside.sum()} past the edge, in {seconds} s.")
    for format in WRITERS:
        out, other = scratch / "out.zip", surgiskill.Study(scratch / "other", create=True)
        _, export_s = timed(partial(surgiskill.export_annotations, names=True), study, out, format)
        _, import_s = timed(surgiskill.import_path, other, out)
        new_frames, new_boxes = contents(other)
        for old, new, columns in [(frames, new_frames, "width"), (boxes, new_boxes, "label")]:
            if old[["name", columns]].values.tolist() != new[["name", columns]].values.tolist():
                sys.exit(f"{format}: the names or the {columns} changed.")
        error = np.abs(boxes[XYXY].to_numpy() - new_boxes[XYXY].to_numpy()).max()
        print(f"{format:12} export {export_s} s, import {import_s} s, worst corner {error:g} px")
        shutil.rmtree(other.folder)


def many_boxes(scratch):
    rng, numbers = np.random.default_rng(0), np.arange(BOXES)
    corners = rng.uniform(0, 900, (BOXES, 2))
    corners = np.hstack([corners, corners + rng.uniform(10, 150, (BOXES, 2))])
    boxes = pd.DataFrame(corners, columns=XYXY).assign(
        source="case", frame=numbers // BOXES_A_FRAME, track_id=numbers % BOXES_A_FRAME + 1
    )
    frames = boxes[["source", "frame"]].drop_duplicates().assign(width=1920, height=1080)
    annotations = surgiskill.Annotations(frames, boxes.assign(label="grasper", made_by="someone"))
    print(f"{BOXES:,} boxes on {len(frames):,} frames:")
    for format in WRITERS:
        _, write_s = timed(surgiskill.write_annotations, annotations, scratch / format, format)
        found, read_s = timed(surgiskill.read_annotations, scratch / format)
        print(f"{format:12} write {write_s} s, read {read_s} s, {len(found.boxes):,} boxes")


if __name__ == "__main__":
    print("Times are by the clock, with the processor's in brackets.")
    with tempfile.TemporaryDirectory() as scratch:
        for folder in sys.argv[1:]:
            round_trips(Path(folder), Path(scratch))
        many_boxes(Path(scratch))
