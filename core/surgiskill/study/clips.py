"""Clips: the ranges of recordings that get rated and scored."""

import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import pandas as pd
from sqlite_utils import Database

from surgiskill.errors import InputError
from surgiskill.study import audit
from surgiskill.study.recordings import get_recording
from surgiskill.study.remembering import until_changed
from surgiskill.study.store import Study, set_types
from surgiskill.video.timeline import Timeline
from surgiskill.words import fold, plain_name

DEFAULT_TASK = "general"
DETAILS = ("task", "surgeon", "operation", "date", "level")
MAX_TEXT = 200
# For a query of `clips`: the analysis by the detector in use, or else the newest.
PRESENT_ANALYSIS = """(
    select id from analyses where clip_id = clips.id
    order by detector is (select value from settings where name = 'detector') desc, id desc limit 1
)"""
END_SLACK_S = 1.0  # people round a video's length up
Only = int | Collection[int] | None  # the id of one clip, or those of several


@dataclass(frozen=True)
class Clip:
    id: int
    name: str
    task: str
    recording_id: int
    frames: range


def where_clips(only: Only) -> str:
    """SQL for the clips of the task `?1`, if that is not null, and `only` those with some ids."""
    of_task = "(?1 is null or task = ?1)"
    if only is None:
        return of_task
    ids = only if isinstance(only, Collection) else [only]
    return f"{of_task} and clips.id in ({', '.join(str(int(each)) for each in ids)})"


@until_changed
def list_clips(study: Study, task: str | None = None, *, only: Only = None) -> pd.DataFrame:
    """A row for each clip, indexed by id. `analysis_id` is its present analysis, if it has one."""
    clips = study.table(
        f"""
        select clips.id, clips.name as clip, task, surgeon, operation, date, level, recording_id,
            start_s, end_s, end_s - start_s as duration_s, analyses.id as analysis_id, detector,
            recording_id in (select recording_id from videos) as has_video,
            recording_id in (select recording_id from signals) as has_signals,
            recording_id in (select recording_id from box_tables) as has_boxes, made_by
        from clips left join analyses on analyses.id = {PRESENT_ANALYSIS}
        where {where_clips(only)} order by folded_name
        """,
        [task and plain_name(task)],
    )
    types = dict.fromkeys([*DETAILS, "detector", "made_by"], "str")
    flags = dict.fromkeys(["has_video", "has_signals", "has_boxes"], "bool")
    return set_types(clips, types | flags).set_index("id")


def get_clip(study: Study, clip: int | str) -> Clip:
    """A clip by its id or its name."""
    key = ("folded_name", fold(clip)) if isinstance(clip, str) else ("id", int(clip))
    if (row := study.row(f"select * from clips where {key[0]} = ?", key[1:])) is None:
        raise InputError(f"The study has no clip {clip!r}.")
    frames = range(row["start_frame"], row["end_frame"])
    return Clip(row["id"], row["name"], row["task"], row["recording_id"], frames)


def list_tasks(study: Study) -> list[str]:
    return [row["task"] for row in study.rows("select distinct task from clips order by task")]


def find_task(study: Study, task: str | None) -> str:
    """The task's stored name. It can be left out where the study has only one."""
    tasks = list_tasks(study)
    if not tasks:
        raise InputError("The study has no clips yet. Import videos first.")
    if task is None and len(tasks) == 1:
        return tasks[0]
    if task is None or plain_name(task) not in tasks:
        wrong = f"The study has no task {task!r}" if task else "Name the task"
        raise InputError(f"{wrong}; choose from {', '.join(tasks)}.")
    return plain_name(task)


def get_instruments(study: Study, task: str) -> list[str]:
    """The instruments that the task's models use. None named: each model chooses."""
    row = study.row("select instruments from tasks where name = ?", [task])
    return json.loads(row["instruments"]) if row else []


def set_instruments(db: Database, task: str, instruments: Sequence[str]) -> None:
    db.table("tasks").upsert(
        {"name": task, "instruments": json.dumps(list(instruments))}, pk="name"
    )


def frames_between(timeline: Timeline, start_s: float | None, end_s: float | None) -> range:
    """The frames that start from `start_s` and before `end_s`. A blank is the video's own end."""
    start_s = 0 if start_s is None or pd.isna(start_s) else start_s
    end_s = timeline.duration_s if end_s is None or pd.isna(end_s) else end_s
    if start_s < 0 or max(start_s, end_s - END_SLACK_S) >= timeline.duration_s:
        length = f"{timeline.duration_s:.1f} s"
        raise InputError(
            f"{start_s:g} to {end_s:g} s is outside the recording, which lasts {length}."
        )
    if not (frames := range(timeline.frame_at(start_s), timeline.frame_at(end_s))):
        raise InputError(f"There is no frame from {start_s:g} to {end_s:g} s.")
    return frames


def cut_clip(
    study: Study,
    recording: int | str,
    name: str,
    start_s: float,
    end_s: float,
    **details: str | None,
) -> Clip:
    """Make a clip from a range of a recording, given by its id or by the name of a clip on it.

    `details` are task, surgeon, operation and so on; by default, what its other clips share.
    """
    is_name = isinstance(recording, str)
    recording_id = get_clip(study, recording).recording_id if is_name else int(recording)
    timeline = get_recording(study, recording_id).timeline
    frames = frames_between(timeline, start_s, end_s)
    with study.write() as db:
        details = shared_details(db, recording_id) | details
        store_clip(db, name, recording_id, timeline, frames, details)
        audit.about(recording=recording_id)
    return get_clip(study, name.strip())


def shared_details(db: Database, recording_id: int) -> dict[str, str | None]:
    """The details on which a recording's clips agree. The others are None."""
    shared = ", ".join(
        f"iif(count(distinct {name}) = 1, max({name}), null) as {name}" for name in DETAILS
    )
    (row,) = db.query(f"select {shared} from clips where recording_id = ?", [recording_id])
    return row


def store_clip(
    db: Database, name: str, recording_id: int, timeline: Timeline, frames: range, details: Mapping
) -> bool:
    """Add the clip and return True, or fill in the details of the same clip stored before."""
    if not 0 < len(name := name.strip()) <= MAX_TEXT:
        raise InputError(f"A clip needs a name of 1 to {MAX_TEXT} characters.")
    given = {key: value for key, value in _clean(details).items() if value is not None}
    place = {"recording_id": recording_id, "start_frame": frames.start, "end_frame": frames.stop}
    for known in list(db.query("select * from clips where folded_name = ?", [fold(name)])):
        if any(known[key] != value for key, value in place.items()):
            raise InputError(f"Another clip is already named {name!r}.")
        if any(known[key] != value for key, value in given.items()):
            db.table("clips").update(known["id"], given)
        return False
    times = {"start_s": timeline.time_at(frames.start), "end_s": timeline.time_at(frames.stop)}
    names = {"name": name, "folded_name": fold(name), "task": DEFAULT_TASK}
    db.table("clips").insert(names | place | times | given)
    return True


def free_name(db: Database, wishes: Sequence[str]) -> str:
    """The first of the names that no clip has, or the last with a number."""
    name, number = wishes[0], 1
    while db.execute("select 1 from clips where folded_name = ?", [fold(name)]).fetchone():
        name = (
            wishes[number] if number < len(wishes) else f"{wishes[-1]}_{number + 2 - len(wishes)}"
        )
        number += 1
    return name


def edit_clips(study: Study, changes: Mapping[int, Mapping]) -> None:
    """Change the details of clips, by id. A blank clears a detail."""
    with study.write() as db:
        for clip_id, details in changes.items():
            values = _clean(details)
            if "task" in values:
                values["task"] = values["task"] or DEFAULT_TASK
            db.table("clips").update(int(clip_id), values)
            audit.about(clip=clip_id)


def remove_clip(study: Study, clip: Clip) -> None:
    """Remove a clip, unless people's work would go with it. Its recording stays."""
    with study.write() as db:
        # Nothing else says whose the recording is, so deleting its trainee would leave it behind.
        if db.execute("select 1 from uploads where clip_id = ?", [clip.id]).fetchone():
            advice = "Delete its recording on the Privacy page instead"
            raise InputError(f"{clip.name} is a trainee's upload. {advice}.")
        delete_clip(db, clip.id)
        audit.record_in(db, audit.DELETE, "clip", clip=clip.id)


def delete_clip(db: Database, clip_id: int) -> None:
    work = {
        "ratings": "ratings",
        "a place in a round": "assignments",
        "a place in a fitted model": "model_clips",
        "a place in a batch": "(select clips.id as clip_id from clips join sheets "
        "using (recording_id, start_frame, end_frame) where batch_id is not null)",
        "relabelled tracks": "relabels join analyses on analyses.id = analysis_id",
    }
    for name, table in work.items():
        if db.execute(f"select 1 from {table} where clip_id = ?", [clip_id]).fetchone():
            raise InputError(f"{db.table('clips').get(clip_id)['name']} has {name}, so it stays.")
    db.execute("delete from clips where id = ?", [clip_id])


def _clean(details: Mapping) -> dict[str, str | None]:
    if unknown := sorted(set(details) - set(DETAILS)):
        raise InputError(f"A clip has no {unknown[0]}; its details are {', '.join(DETAILS)}.")
    texts = {key: "" if pd.isna(value) else str(value).strip() for key, value in details.items()}
    if any(len(text) > MAX_TEXT for text in texts.values()):
        raise InputError(f"A clip's details can be {MAX_TEXT} characters each at most.")
    return {
        key: (plain_name(text) if key == "task" else text) or None for key, text in texts.items()
    }
