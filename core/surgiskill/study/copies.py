"""Playback copies and overlays, made when first needed and kept under opaque ids."""

import secrets
from pathlib import Path

from surgiskill.errors import InputError, describe
from surgiskill.progress import Progress, each_with_progress, no_progress
from surgiskill.study import jobs
from surgiskill.study.analyses import get_tracks, tracks_version
from surgiskill.study.clips import Clip, get_clip
from surgiskill.study.recordings import get_recording
from surgiskill.study.store import Study
from surgiskill.video.overlay import write_overlay
from surgiskill.video.playback import write_playback

COPIES = "playback"
_PLAIN = "plain"
_WHERE = "recording_id = ? and start_frame = ? and end_frame = ? and variant = ?"


def copy_path(study: Study, copy_id: str) -> Path | None:
    """The file of a finished copy."""
    if study.row("select 1 from copies where id = ?", [copy_id]) is None:
        return None
    return path if (path := _path(study, copy_id)).is_file() else None


def find_playback(study: Study, recording_id: int, frames: range) -> str | None:
    """The id of the range's playback copy, if it has been made."""
    return _find(study, [recording_id, frames.start, frames.stop, _PLAIN])


def ask_for_playback(study: Study, recording_id: int, frames: range, *, again: bool = False) -> str:
    """Queue the copy unless it exists, and say whether it is `ready`, `waiting` or has `failed`.

    One that failed or was cancelled is only tried `again` on request.
    """
    if find_playback(study, recording_id, frames):
        return "ready"
    request = {"recording_id": recording_id, "frames": [frames.start, frames.stop]}
    job = jobs.last_job(study, "playback", **request)
    if job and job.state in ("failed", "cancelled") and not again:
        return "failed"
    if not (job and job.active):
        jobs.submit(study, "playback", "Preparing a video", **request)
    return "waiting"


def make_round_playback(study: Study, round_id: int, progress: Progress = no_progress) -> list[str]:
    """Copy a round's clips in the order in which raters reach them. Gives what went wrong."""
    rows = study.rows(
        "select recording_id, start_frame, end_frame from assignments join clips "
        "on clips.id = clip_id where round_id = ? group by clip_id order by min(position)",
        [round_id],
    )
    problems = []
    for row, part in each_with_progress(rows, progress):
        frames = range(row["start_frame"], row["end_frame"])
        try:
            make_playback(study, row["recording_id"], frames, part)
        except (InputError, OSError) as error:
            problems.append(describe(error))
    return list(dict.fromkeys(problems))


def make_playback(
    study: Study, recording_id: int, frames: range, progress: Progress = no_progress
) -> None:
    if find_playback(study, recording_id, frames) is None:
        recording = get_recording(study, recording_id)
        recording.check_file()
        path = _reserve(study, [recording_id, frames.start, frames.stop, _PLAIN])
        write_playback(recording.video, recording.timeline, frames, path, progress=progress)


def find_overlay(study: Study, clip: Clip) -> str | None:
    """The id of an overlay with the clip's present tracks, if it has been made."""
    return _find(study, _overlay_key(study, clip))


def make_overlay(study: Study, clip_id: int, progress: Progress = no_progress) -> None:
    clip = get_clip(study, clip_id)
    recording = get_recording(study, clip.recording_id)
    recording.check_file()
    path, tracks = _reserve(study, _overlay_key(study, clip)), get_tracks(study, clip.id)
    write_overlay(recording.video, recording.timeline, clip.frames, tracks, path, progress)


def _overlay_key(study: Study, clip: Clip) -> list:
    variant = f"overlay {tracks_version(study, clip.id)}"
    return [clip.recording_id, clip.frames.start, clip.frames.stop, variant]


def _find(study: Study, key: list) -> str | None:
    row = study.row(f"select id from copies where {_WHERE}", key)
    return row["id"] if row and _path(study, row["id"]).is_file() else None


def _reserve(study: Study, key: list) -> Path:
    (study.folder / COPIES).mkdir(mode=0o700, exist_ok=True)
    with study.write() as db:
        db.execute(
            "insert or ignore into copies values (?, ?, ?, ?, ?)", [secrets.token_hex(16), *key]
        )
        return _path(study, db.execute(f"select id from copies where {_WHERE}", key).fetchone()[0])


def _path(study: Study, copy_id: str) -> Path:
    return study.folder / COPIES / f"{copy_id}.mp4"
