"""Playback copies and overlays, made when first needed and kept under opaque ids."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from surgiskill.errors import InputError, describe
from surgiskill.files import remove
from surgiskill.progress import Progress, each_with_progress, no_progress, part_of
from surgiskill.study import jobs
from surgiskill.study.clips import Clip, get_clip
from surgiskill.study.motion.analyses import get_tracks, tracks_version
from surgiskill.study.privacy.masks import count_frames, find_covers, find_mask, name_covers
from surgiskill.study.recordings import get_recording
from surgiskill.study.store import Study
from surgiskill.video.covers import make_mask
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


def recording_of(study: Study, copy_id: str) -> int:
    return study.rows("select recording_id from copies where id = ?", [copy_id])[0]["recording_id"]


def find_playback(
    study: Study, recording_id: int, frames: range, *, masked: bool = True
) -> str | None:
    """The id of the range's playback copy, if it has been made with the present mask."""
    covers = _find_covers(study, recording_id, frames) if masked else []
    return None if covers is None else _find(study, _playback_key(recording_id, frames, covers))


def ask_for_playback(
    study: Study, recording_id: int, frames: range, *, masked: bool = True, again: bool = False
) -> str:
    """Queue the copy unless it exists, and say whether it is `ready`, `waiting` or has `failed`.

    One that failed or was cancelled is only tried `again` on request.
    """
    if find_playback(study, recording_id, frames, masked=masked):
        return "ready"
    request = {"recording_id": recording_id, "frames": [frames.start, frames.stop]}
    request |= {} if masked else {"masked": False}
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
    study: Study,
    recording_id: int,
    frames: range,
    progress: Progress = no_progress,
    *,
    masked: bool = True,
) -> None:
    """Only a researcher, or the trainee whose clip it is, may get one that is not `masked`."""
    while find_playback(study, recording_id, frames, masked=masked) is None:
        recording = get_recording(study, recording_id)
        recording.check_file()
        covers, rest = _search(study, recording_id, frames, progress) if masked else ([], progress)
        if _find(study, key := _playback_key(recording_id, frames, covers)) is None:
            with _writing(study, key) as path:
                video, timeline, mask = recording.video, recording.timeline, make_mask(covers)
                write_playback(video, timeline, frames, path, mask=mask, progress=rest)


def find_overlay(study: Study, clip: Clip) -> str | None:
    """The id of an overlay with the clip's present tracks and mask, if it has been made."""
    covers = _find_covers(study, clip.recording_id, clip.frames)
    return None if covers is None else _find(study, _overlay_key(study, clip, covers))


def make_overlay(study: Study, clip_id: int, progress: Progress = no_progress) -> None:
    """It is made to be downloaded, so it is masked."""
    clip = get_clip(study, clip_id)
    recording = get_recording(study, clip.recording_id)
    recording.check_file()
    covers, rest = _search(study, clip.recording_id, clip.frames, progress)
    with _writing(study, _overlay_key(study, clip, covers)) as path:
        video, timeline, tracks = recording.video, recording.timeline, get_tracks(study, clip.id)
        write_overlay(video, timeline, clip.frames, tracks, path, rest, make_mask(covers))


def drop_outdated(study: Study, recording_id: int) -> None:
    """Delete the copies and overlays that were made with another mask than the present one."""
    sql = "select * from copies where recording_id = ? and variant != ?"
    for row in study.rows(sql, [recording_id, _PLAIN]):
        covers = _find_covers(study, recording_id, range(row["start_frame"], row["end_frame"]))
        if covers is None or not row["variant"].endswith(name_covers(covers)):
            remove(_path(study, row["id"]))
            with study.write() as db:
                db.execute("delete from copies where id = ?", [row["id"]])


def _find_covers(study: Study, recording_id: int, frames: range) -> list[tuple] | None:
    with study.read() as db:
        return find_covers(db, recording_id, frames)


def _search(
    study: Study, recording_id: int, frames: range, progress: Progress
) -> tuple[list[tuple], Progress]:
    """The frames' covers, and the way to report the work that follows."""
    share = 0.0
    while (covers := _find_covers(study, recording_id, frames)) is None:
        if frames.start < 0 or frames.stop > count_frames(study, recording_id)[0]:
            raise InputError(f"The video has no frames {frames.start} to {frames.stop}.")
        find_mask(study, recording_id, frames, part_of(progress, 0, share := 0.4))
    return covers, part_of(progress, share, 1)


def _playback_key(recording_id: int, frames: range, covers: list[tuple]) -> list:
    """With nothing to hide, everyone shares one copy."""
    variant = f"masked {name_covers(covers)}" if covers else _PLAIN
    return [recording_id, frames.start, frames.stop, variant]


def _overlay_key(study: Study, clip: Clip, covers: list[tuple]) -> list:
    variant = f"overlay {tracks_version(study, clip.id)} {name_covers(covers)}"
    return [clip.recording_id, clip.frames.start, clip.frames.stop, variant]


@contextmanager
def _writing(study: Study, key: list) -> Iterator[Path]:
    """A copy's path. The file goes again if its mask or recording went while it was written."""
    yield (path := _reserve(study, key))
    drop_outdated(study, key[0])
    if study.row("select 1 from copies where id = ?", [path.stem]) is None:
        remove(path)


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
