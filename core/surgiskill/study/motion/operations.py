"""A whole recording's tracks, and its timeline of instrument use."""

from dataclasses import dataclass

import pandas as pd

from surgiskill.errors import InputError
from surgiskill.features.use import compute_use
from surgiskill.progress import Progress, no_progress
from surgiskill.study.annotation.range_clips import cut_frames
from surgiskill.study.clips import PRESENT_ANALYSIS
from surgiskill.study.exchange.sources import Sources
from surgiskill.study.motion.analyses import get_tracks
from surgiskill.study.motion.analyzing import analyze_clips
from surgiskill.study.recordings import Recording, get_recording
from surgiskill.study.store import Study

WHOLE_TASK = "whole_operation"


@dataclass(frozen=True)
class Operation:
    """`use` has a row for each stretch in which an instrument is in view."""

    recording: Recording
    tracks: pd.DataFrame
    use: pd.DataFrame
    rate_hz: float
    made_by: str


def find_recording(study: Study, recording: int | str) -> Recording:
    """By its id, its name or that of one of its clips."""
    if isinstance(recording, str):
        recording = Sources(study).recording_id(recording)
    return get_recording(study, recording)


def find_whole_clip(study: Study, recording: Recording) -> dict | None:
    """`id`, `detector` and `rate_hz` of a clip that spans it, an analysed one if possible."""
    return study.row(
        f"""
        select clips.id, detector, rate_hz
        from clips left join analyses on analyses.id = {PRESENT_ANALYSIS}
        where recording_id = ? and start_frame = 0 and end_frame = ?
        order by detector is null, clips.id
        """,
        [recording.id, len(recording.timeline.times)],
    )


def analyze_operation(study: Study, recording: int | str, progress: Progress = no_progress) -> None:
    """Track the instruments from start to end. A recording that no clip spans is given one."""
    found = find_recording(study, recording)
    if whole := find_whole_clip(study, found):
        clip_id = whole["id"]
    else:
        with study.write() as db:
            clip_id, _ = cut_frames(db, found, range(len(found.timeline.times)), WHOLE_TASK)
    if problems := analyze_clips(study, [clip_id], progress=progress).problems:
        raise InputError(problems[0])


def get_operation(study: Study, recording: int | str) -> Operation:
    found = find_recording(study, recording)
    if (whole := find_whole_clip(study, found)) is None or whole["detector"] is None:
        raise InputError(f"{found.video.path.stem} has not been analysed from start to end yet.")
    tracks = get_tracks(study, whole["id"])
    use = compute_use(tracks, whole["rate_hz"])
    use["end_s"] = use["end_s"].clip(upper=found.timeline.duration_s)
    return Operation(found, tracks, use, whole["rate_hz"], whole["detector"])


def get_instrument_use(study: Study, recording: int | str) -> pd.DataFrame:
    """`label, start_s, end_s, samples, score, made_by`: when each instrument is in view."""
    operation = get_operation(study, recording)
    return operation.use.assign(made_by=operation.made_by)
