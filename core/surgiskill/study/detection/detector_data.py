"""What a study's detector can learn from: annotated frames, and relabelled tracks."""

from collections.abc import Iterator

import pandas as pd

from surgiskill.boxes import XYXY
from surgiskill.detect.samples import Sample
from surgiskill.study.annotation.drawn import PLACE, get_boxes
from surgiskill.study.annotation.labels import detector_names
from surgiskill.study.pictures import list_stills, read_frames
from surgiskill.study.privacy.pseudonyms import OPERATION, Pseudonyms
from surgiskill.study.store import Study
from surgiskill.words import fold

TRACK_FRAMES = 20  # taken from a relabelled track, at most, and a second apart at least


def collect_examples(study: Study) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Frames (`recording_id, frame, operation, complete`), and their boxes with a `label`.

    A relabelled track's frames are not `complete`: other instruments there may lack a box.
    """
    frames, boxes = get_boxes(study)
    tracked = _relabelled(study).merge(frames[PLACE], "left_anti", PLACE)
    frames = pd.concat(
        [frames[PLACE].assign(complete=True), tracked[PLACE].assign(complete=False)]
    ).drop_duplicates()
    columns = [*PLACE, "label", *XYXY]
    frames = add_operations(study, frames.sort_values(PLACE))
    boxes = pd.concat([boxes[columns], tracked[columns]], ignore_index=True)
    return frames, name_as_detectors(study, boxes)


def name_as_detectors(study: Study, boxes: pd.DataFrame) -> pd.DataFrame:
    labels = boxes["label"].astype("str")
    return boxes.assign(label=labels.map(detector_names(study)).astype("str").fillna(labels))


def _relabelled(study: Study) -> pd.DataFrame:
    """Each clip's relabelled tracks, from the analysis in which one was relabelled last."""
    boxes = study.table(
        """
        with newest as (
            select analysis_id, recording_id, max(relabels.id) from relabels
            join analyses on analyses.id = analysis_id join clips on clips.id = clip_id
            group by clip_id
        ), named as (
            select analysis_id, track_id, label, max(id) from relabels group by 1, 2
        )
        select recording_id, frame, analysis_id, track_id, named.label, x1, y1, x2, y2,
            cast(time_s as integer) as second
        from boxes join named using (analysis_id, track_id) join newest using (analysis_id)
        order by analysis_id, track_id, frame
        """
    ).astype(dict.fromkeys(PLACE, int) | dict.fromkeys(XYXY, float) | {"label": "str"})
    track = ["analysis_id", "track_id"]
    spaced = boxes.drop_duplicates([*track, "second"])
    groups = spaced.groupby(track)
    step = (groups["frame"].transform("size") + TRACK_FRAMES - 1) // TRACK_FRAMES
    chosen = spaced[groups.cumcount() % step == 0][[*PLACE, "analysis_id"]].drop_duplicates(PLACE)
    return boxes.merge(chosen)


def add_operations(study: Study, frames: pd.DataFrame) -> pd.DataFrame:
    """Name the operation of each frame. A video that no clip names one for is one by itself."""
    videos = study.table(
        "select id, coalesce((select min(operation) from clips where recording_id = recordings.id),"
        " name || ' (' || id || ')') as operation from recordings"
    ).set_index("id")["operation"]
    stills = list_stills(study).astype(dict.fromkeys(PLACE, int))[[*PLACE, "operation"]]
    frames = frames.merge(stills, "left", PLACE)
    named = frames["operation"].astype("str").fillna(frames["recording_id"].map(videos))
    return frames.assign(operation=named.map(fold).astype("str"))


def read_examples(study: Study, frames: pd.DataFrame, boxes: pd.DataFrame) -> Iterator[Sample]:
    """The frames' pictures with their boxes, in order, one at a time.

    Operations go by their pseudonyms, since a detector's file lists those that it learnt from.
    """
    frames = frames.assign(operation=Pseudonyms(study).of_each(OPERATION, frames["operation"]))
    rows = boxes.groupby(PLACE).indices
    corners, labels = boxes[XYXY].to_numpy(float), boxes["label"].to_numpy()
    for recording_id, own in frames.groupby("recording_id"):
        about = own.set_index("frame")
        for frame, picture in read_frames(study, recording_id, own["frame"].tolist()):
            mine = rows.get((recording_id, frame), [])
            operation, complete = about.loc[frame, ["operation", "complete"]]
            name = f"{recording_id}_{frame}"
            yield Sample(name, operation, picture, corners[mine], list(labels[mine]), complete)
