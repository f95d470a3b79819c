"""Recordings that trainees add themselves.

An upload is always a recording of its own, under a random name. Were it joined to the same file in
the study, it would bring along that one's video, labels or name.
"""

import datetime
import secrets
from pathlib import Path
from typing import IO

import pandas as pd
from sqlite_utils import Database

from surgiskill.errors import InputError
from surgiskill.files import remove
from surgiskill.formats.tables import TABLE_SUFFIXES
from surgiskill.progress import Progress, no_progress
from surgiskill.skill.starters import STARTERS
from surgiskill.study import audit, jobs, signals
from surgiskill.study.access import upload_ids
from surgiskill.study.clips import Clip, delete_clip, get_clip, list_clips, list_tasks, store_clip
from surgiskill.study.copies import ask_for_playback, copy_path
from surgiskill.study.motion.analyzing import analyze_clips
from surgiskill.study.motion.traces import forget_measures
from surgiskill.study.people import Person, get_person
from surgiskill.study.recordings import (
    Recording,
    drop_upload_if_unused,
    hash_file,
    save_upload,
    store_recording,
)
from surgiskill.study.store import Study
from surgiskill.study.trainees.attempts import find_attempt, list_attempts
from surgiskill.video.decode import read_timeline
from surgiskill.video.probe import VIDEO_SUFFIXES, probe, read_length_s
from surgiskill.video.timeline import Timeline
from surgiskill.words import count, plain_name, some

MAX_MB, MAX_TABLE_MB, MAX_TOTAL_MB, MAX_UPLOADS = 500, 100, 5000, 200
MIN_S, MAX_MINUTES = 2, 30
LIMITS = (
    f"A video of up to {MAX_MB} MB or a sensor table of up to {MAX_TABLE_MB} MB, from {MIN_S} "
    f"seconds to {MAX_MINUTES} minutes long. You can keep {MAX_UPLOADS} uploads, "
    f"{MAX_TOTAL_MB // 1000} GB in all."
)
MB = 2**20
_SAME = """
    select id from uploads join clips on id = clip_id left join signals using (recording_id)
    where (person_id, sha256, task) = (?, ?, ?) and coalesce(hz = ?, 1)
"""
# One that is running stops without its row, and a message can name the file.
_ITS_JOBS = """
    delete from jobs where json_extract(arguments, '$.recording_id') = ?
        or (kind = 'upload' and json_extract(arguments, '$.clips[0]') = ?)
"""


def upload_tasks(study: Study) -> list[str]:
    """The study's tasks, or while it has none of its own, those that have a starter model."""
    own = study.row("select 1 from clips where id not in (select clip_id from uploads)")
    return sorted(
        {*list_tasks(study), *([] if own else (p.stem for p in STARTERS.glob("*/*.json")))}
    )


def add_upload(
    study: Study,
    trainee: Person | str,
    path: Path | str,
    task: str | None = None,
    *,
    hz: float | None = None,
    progress: Progress = no_progress,
) -> Clip:
    """Add a copy of a video or a sensor table as an invited person's own, and analyse it."""
    with Path(path).open("rb") as file:
        clip = _receive(study, _invited(study, trainee), file, task, hz)
    for problem in analyze_clips(study, [clip.id], progress=progress).problems:
        raise InputError(problem)
    return clip


def receive_upload(
    study: Study, person: Person, file: IO[bytes], task: str, hz: float | None
) -> Clip:
    """As `add_upload`, but a video is left to the server's worker."""
    clip = _receive(study, person, file, task, hz)
    about = list_clips(study, only=clip.id).iloc[0]
    if about["has_video"] and pd.isna(about["analysis_id"]):
        ask_for_playback(study, clip.recording_id, clip.frames, masked=False)
        ask_for_analysis(study, clip.id)
    return clip


def _invited(study: Study, trainee: Person | str) -> Person:
    return get_person(study, trainee) if isinstance(trainee, str) else trainee


def _receive(
    study: Study, person: Person, file: IO[bytes], task: str | None, hz: float | None
) -> Clip:
    """The same file again, for the same task and rate, gives the clip that it made before."""
    task = _choose_task(study, task)
    _check_size(study, person, Path(file.name), size := file.seek(0, 2))
    file.seek(0)
    path = save_upload(study, file.name, file)
    try:
        upload = {"person_id": person.id, "title": path.name, "sha256": hash_file(path)}
        if known := study.row(_SAME, [person.id, upload["sha256"], task, hz]):
            return get_clip(study, known["id"])
        day = datetime.date.today().isoformat()
        details = {"task": task, "surgeon": person.surgeon or person.name, "date": day}
        if path.suffix.lower() in TABLE_SUFFIXES:
            return _add_signal(study, path, hz, details, upload | {"bytes": size})
        return _add_video(study, path, details, upload | {"bytes": size})
    finally:
        drop_upload_if_unused(study, path)


def _choose_task(study: Study, task: str | None) -> str:
    tasks = upload_tasks(study)
    if task is None and len(tasks) == 1:
        return tasks[0]
    if task is None or plain_name(task) not in tasks:
        raise InputError(f"Name the task that was recorded: {', '.join(tasks)}.")
    return plain_name(task)


def _check_size(study: Study, person: Person, path: Path, size: int) -> None:
    if (suffix := path.suffix.lower()) not in {*VIDEO_SUFFIXES, *TABLE_SUFFIXES}:
        raise InputError(f"{path.name}: is neither a video nor a sensor table (CSV, text, Excel).")
    if size > (limit := MAX_TABLE_MB if suffix in TABLE_SUFFIXES else MAX_MB) * MB:
        raise InputError(f"{path.name}: is over {limit} MB. Trim it to the task, and try again.")
    sql = "select count(*) as files, total(bytes) as bytes from uploads where person_id = ?"
    kept = study.rows(sql, [person.id])[0]
    if kept["files"] >= MAX_UPLOADS or kept["bytes"] + size > MAX_TOTAL_MB * MB:
        raise InputError(f"{path.name}: there is no room for it. Remove an older upload first.")


def _check_length(path: Path, timeline: Timeline) -> None:
    if timeline.duration_s < MIN_S:
        raise InputError(
            f"{path.name}: has only {count(len(timeline.times), 'frame')} "
            f"({timeline.duration_s:.1f} s), too short to score. Record the whole task."
        )
    _check_not_long(path, timeline.duration_s)


def _check_not_long(path: Path, duration_s: float) -> None:
    if duration_s > 60 * MAX_MINUTES:
        raise InputError(f"{path.name}: lasts over {MAX_MINUTES} minutes. Trim it to the task.")


def _check_channels(path: Path, task: str, channels: list[str], known: list[signals.Kept]) -> None:
    """Another sensor's table could be neither scored nor compared with anything."""
    if known and not any(set(channels) & set(kept.channels) for kept in known):
        raise InputError(
            f"{path.name}: has the channels {some(channels, 3)}, but {task.replace('_', ' ')} is "
            f"recorded with {some(known[0].channels, 3)}. "
            "It cannot be scored: is it the right file?"
        )


def _add_signal(study: Study, path: Path, hz: float | None, details: dict, upload: dict) -> Clip:
    uploads, of_task = upload_ids(study), signals.list_signals(study, details["task"])
    known = [kept for clip_id, kept in of_task.items() if clip_id not in uploads]
    try:
        kept = signals.keep_signal(study, path, hz)
    except InputError:  # a table with no clock has the rate that all of the task's have
        if hz or len({each.hz for each in known}) != 1:
            raise
        kept = signals.keep_signal(study, path, known[0].hz)
    try:
        _check_length(path, kept.timeline)
        _check_channels(path, details["task"], kept.channels, known)
        with study.write() as db:
            row = {"name": path.name, "path": "", "bytes": 0, "modified_ns": 0}
            added = db.table("recordings").insert(row | {"sha256": _apart(kept.digest)})
            recording_id, _ = signals.store_signal(db, added.last_pk, kept, path)
            name = _store(db, recording_id, kept.timeline, details, upload)
    finally:
        signals.drop_if_unused(study, kept)
    return get_clip(study, name)


def _add_video(study: Study, path: Path, details: dict, upload: dict) -> Clip:
    video = probe(path)
    _check_not_long(path, read_length_s(path))  # before every picture may have to be decoded
    _check_length(path, timeline := read_timeline(video))
    sha256, modified_ns = _apart(upload["sha256"]), path.stat().st_mtime_ns
    recording = Recording(None, video, timeline, sha256, upload["bytes"], modified_ns)
    with study.write() as db:
        name = _store(db, store_recording(study, db, recording)[0], timeline, details, upload)
    return get_clip(study, name)


def _apart(sha256: str) -> str:
    return f"{sha256} {secrets.token_hex(8)}"


def _store(db: Database, recording_id: int, timeline: Timeline, details: dict, upload: dict) -> str:
    name = f"upload_{secrets.token_hex(5)}"
    store_clip(db, name, recording_id, timeline, range(len(timeline.times)), details)
    (clip_id,) = db.execute("select id from clips where folded_name = ?", [name]).fetchone()
    db.table("uploads").insert({"clip_id": clip_id, **upload})
    return name


def ask_for_analysis(study: Study, clip_id: int) -> None:
    jobs.submit(study, "upload", "Analysing a trainee's video", clips=[int(clip_id)])


def find_analysis_job(study: Study, clip_id: int) -> jobs.Job | None:
    return jobs.last_job(study, "upload", clips=[int(clip_id)])


def remove_upload(study: Study, trainee: Person | str, upload: int | str) -> None:
    """Delete one of the person's uploads with its files, unless others' work would go with it."""
    attempts = list_attempts(study, _invited(study, trainee))
    clip = get_clip(study, find_attempt(attempts, upload))
    title, is_upload = attempts.loc[clip.id, ["title", "is_upload"]]
    if not is_upload:
        raise InputError(f"{title} was added by a researcher, so only they can remove it.")
    place, signal = [clip.recording_id], signals.list_signals(study, only=clip.id).get(clip.id)
    file = study.folder / study.rows("select path from recordings where id = ?", place)[0]["path"]
    copies = study.rows("select id from copies where recording_id = ?", place)
    paths = [copy_path(study, row["id"]) for row in copies]
    in_use = InputError(
        f"{title} is being rated or annotated, so it stays. Ask the study's researcher."
    )
    is_cut = (list_clips(study)["recording_id"] == clip.recording_id).sum() > 1
    if is_cut or study.row("select 1 from edits where recording_id = ?", place):
        raise in_use
    with study.write() as db:
        analyses = db.execute("select id from analyses where clip_id = ?", [clip.id]).fetchall()
        forget_measures(db, [each for (each,) in analyses])
        try:
            delete_clip(db, clip.id)
        except InputError as error:
            raise in_use from error
        db.execute(_ITS_JOBS, [clip.recording_id, clip.id])
        db.execute("delete from recordings where id = ?", place)
        audit.record_in(db, audit.DELETE, "recording", recording=clip.recording_id)
    for path in filter(None, paths):
        remove(path)
    drop_upload_if_unused(study, file)
    if signal:
        signals.drop_if_unused(study, signal)
