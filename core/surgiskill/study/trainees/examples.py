"""Expert examples: one clip of each task that every trainee may see, known by a random key."""

import secrets
from dataclasses import dataclass

from surgiskill.errors import InputError
from surgiskill.study.access import upload_ids
from surgiskill.study.clips import Clip, find_task, get_clip, list_clips
from surgiskill.study.copies import ask_for_playback
from surgiskill.study.people import Person, get_owner
from surgiskill.study.rating.assignments import HELD_BACK
from surgiskill.study.store import Study

_WITHDRAW = "delete from examples where clip_id in (select id from clips where task = ?)"


@dataclass(frozen=True)
class Example:
    """A trainee's browser is told `key`, and nothing of `clip`."""

    key: str
    clip: Clip
    with_video: bool


def release_example(
    study: Study, clip: int | str, *, video: bool = True, person: Person | None = None
) -> None:
    """Make a clip its task's example, in place of the one before.

    Trainees get its pictures, paths and gestures, and no name, date or score. Without `video` they
    get no pictures either, for a video in which someone could be recognised.
    """
    found, by = get_clip(study, clip), person or get_owner(study)
    about = list_clips(study, only=found.id).iloc[0]
    if found.id in upload_ids(study):
        raise InputError(f"{found.name} is a trainee's upload, which no other trainee may see.")
    if study.row(f"select 1 where ? in ({HELD_BACK})", [found.id]):
        raise InputError(f"{found.name}: a rater has flagged that a patient is identifiable in it.")
    if not (with_video := bool(video and about["has_video"])) and not about["has_signals"]:
        raise InputError(f"{found.name} has no kinematics, so without its video nothing is left.")
    with study.write() as db:
        db.execute(_WITHDRAW, [found.task])
        row = {"key": secrets.token_hex(16), "with_video": with_video, "person_id": by.id}
        db.table("examples").insert({"clip_id": found.id, **row})
    if with_video:
        ask_for_playback(study, found.recording_id, found.frames)


def withdraw_example(study: Study, task: str | None = None) -> None:
    with study.write() as db:
        db.execute(_WITHDRAW, [find_task(study, task)])


def find_example(
    study: Study, *, task: str | None = None, key: str | None = None
) -> Example | None:
    """A task's example, or the one with a key. One that a rater has since flagged is held back."""
    row = study.row(
        "select clip_id, key, with_video from examples join clips on clips.id = clip_id "
        f"where (task = ? or key = ?) and clip_id not in ({HELD_BACK})",
        [task, key],
    )
    if row is None:
        return None
    return Example(row["key"], get_clip(study, row["clip_id"]), bool(row["with_video"]))
