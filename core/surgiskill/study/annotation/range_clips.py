"""Turn marked ranges into clips, which can be rated and analysed."""

import pandas as pd
from sqlite_utils import Database

from surgiskill.study.annotation.ranges import TIMED, get_ranges
from surgiskill.study.annotation.sheets import Sheet
from surgiskill.study.clips import MAX_TEXT, frames_between, free_name, shared_details, store_clip
from surgiskill.study.recordings import Recording, get_recording, list_recordings
from surgiskill.study.store import Study
from surgiskill.words import fold, plain_name


def make_clips(study: Study, label: str) -> list[str]:
    """Make a clip of each range of a video that has this label, and give the clips' names."""
    ranges = get_ranges(study)
    is_chosen = ranges["label"].map(fold) == fold(label)
    is_chosen &= ranges["recording_id"].isin(list_recordings(study, boxes=True).index)
    return _cut_ranges(study, ranges[is_chosen])


def make_clip(study: Study, sheet: Sheet, key: str) -> str:
    """The same for one range of a sheet."""
    sql = f"select * from ({TIMED}) where recording_id = ? and layer_id = ? and key = ?"
    (name,) = _cut_ranges(study, study.table(sql, [*sheet.place, key]))
    return name


def _cut_ranges(study: Study, ranges: pd.DataFrame) -> list[str]:
    """The label is the clip's task. A range that is such a clip already adds nothing."""
    names = []
    for recording_id, own in ranges.groupby("recording_id"):
        recording = get_recording(study, recording_id)
        timeline = recording.timeline
        with study.write() as db:
            for row in own.itertuples():
                end_s = min(row.end_s, timeline.duration_s)
                frames = frames_between(timeline, max(row.start_s, 0), end_s)
                clip_id, _ = cut_frames(db, recording, frames, plain_name(row.label))
                names.append(db.table("clips").get(clip_id)["name"])
    return names


def cut_frames(db: Database, recording: Recording, frames: range, task: str) -> tuple[int, bool]:
    """The id of the task's clip of these frames, and whether it is new.

    A new one is named after the recording, and has the details that its other clips share.
    """
    same = "select id from clips where (recording_id, start_frame, end_frame, task) = (?, ?, ?, ?)"
    place = [recording.id, frames.start, frames.stop, task]
    if is_new := not db.execute(same, place).fetchone():
        name = free_name(db, [f"{recording.video.path.stem[: MAX_TEXT // 2]}_{task}"])
        details = shared_details(db, recording.id or 0) | {"task": task}
        store_clip(db, name, recording.id or 0, recording.timeline, frames, details)
    return db.execute(same, place).fetchone()[0], is_new
