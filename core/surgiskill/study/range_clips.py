"""Turn marked ranges into clips, which can be rated and analysed."""

from pathlib import Path

import pandas as pd

from surgiskill.study.clips import MAX_TEXT, frames_between, free_name, store_clip
from surgiskill.study.ranges import get_ranges
from surgiskill.study.recordings import get_recording, list_recordings
from surgiskill.study.store import Study
from surgiskill.words import fold, plain_name


def make_clips(study: Study, label: str) -> list[str]:
    """Make a clip of each range of a video that has this label, and give the clips' names."""
    ranges = get_ranges(study)
    is_chosen = ranges["label"].map(fold) == fold(label)
    is_chosen &= ranges["recording_id"].isin(list_recordings(study, boxes=True).index)
    return cut_ranges(study, ranges[is_chosen])


def cut_ranges(study: Study, ranges: pd.DataFrame) -> list[str]:
    """The label is the clip's task. Its other details are those that the recording's clips share.

    A range that is such a clip already adds nothing.
    """
    names = []
    for recording_id, own in ranges.groupby("recording_id"):
        recording = get_recording(study, recording_id)
        timeline, stem = recording.timeline, Path(recording.video.path).stem[: MAX_TEXT // 2]
        clips = study.table("select * from clips where recording_id = ?", [recording.id])
        known = clips[["surgeon", "operation", "date", "level"]].bfill()
        details = {name: known[name].iloc[0] for name in known if known[name].nunique() == 1}
        with study.write() as db:
            for row in own.itertuples():
                end_s, task = min(row.end_s, timeline.duration_s), plain_name(row.label)
                frames = frames_between(timeline, max(row.start_s, 0), end_s)
                same = db.execute(
                    "select name from clips "
                    "where (recording_id, start_frame, end_frame, task) = (?, ?, ?, ?)",
                    [recording.id, frames.start, frames.stop, task],
                ).fetchone()
                names.append(same[0] if same else free_name(db, [f"{stem}_{task}"]))
                if not same:
                    about = details | {"task": task}
                    store_clip(db, names[-1], int(recording_id), timeline, frames, about)
    return names
