"""Proposed clip applications, and what people decide about them.

Every decision is kept, and the last one holds. A proposal has a clip while it is confirmed.
"""

import secrets

import pandas as pd
from sqlite_utils import Database

from surgiskill.errors import InputError
from surgiskill.features.use import find_applications
from surgiskill.study.annotation.range_clips import cut_frames
from surgiskill.study.clips import DETAILS, Clip, delete_clip, frames_between, get_clip
from surgiskill.study.motion.operations import Operation, get_operation
from surgiskill.study.people import Person, get_owner
from surgiskill.study.recordings import Recording, get_recording
from surgiskill.study.store import Study

TASK = "clip_application"
OPEN, CONFIRMED, REJECTED = STATES = ("open", "confirmed", "rejected")
_MAX_KEY = 64
_MAX_CLIP_S = 180  # twice the paper's longest; more is an operation that was given the task
# One whose clip was removed afterwards counts as rejected.
_PRESENT = f"""
    select proposals.id, key, proposals.recording_id, proposals.made_by as proposed_by, clip_id,
        proposals.start_frame as proposed_start, proposals.end_frame as proposed_end,
        coalesce(last.start_frame, proposals.start_frame) as start_frame,
        coalesce(last.end_frame, proposals.end_frame) as end_frame,
        iif(state = '{CONFIRMED}' and clip_id is null, '{REJECTED}', coalesce(state, '{OPEN}'))
            as state,
        clips.name as clip, people.name as decided_by
    from proposals left join decisions as last
            on last.id = (select max(id) from decisions where proposal_id = proposals.id)
        left join people on people.id = person_id left join clips on clips.id = clip_id
"""
COLUMNS = ["start_s", "end_s", "state", "clip", "proposed_by", "decided_by"]


def list_proposals(study: Study, recording: int | str) -> pd.DataFrame:
    """`start_s, end_s, state, clip, proposed_by, decided_by` by id, in order of time."""
    return propose(study, get_operation(study, recording))[COLUMNS]


def propose(study: Study, operation: Operation) -> pd.DataFrame:
    """Bring the stored proposals up to the operation's tracks, and give them.

    Those that a person has touched stay, and nothing is proposed again in their place or in that of
    a clip of the task.
    """
    recording_id, timeline = operation.recording.id, operation.recording.timeline
    found = find_applications(operation.use, operation.rate_hz)
    made_by = f"the clipper's tracks from {operation.made_by}"
    with study.write() as db:
        stored = list(db.query(f"{_PRESENT} where proposals.recording_id = ?", [recording_id]))
        taken = _taken(stored) + list_other_clips(study, operation.recording)
        ranges = [frames_between(timeline, row.start_s, row.end_s) for row in found.itertuples()]
        wanted = [frames for frames in ranges if not any(_same(frames, each) for each in taken)]
        for row in stored:
            if row["decided_by"] is not None:
                continue
            if _frames(row) in wanted and row["proposed_by"] == made_by:
                wanted.remove(_frames(row))
            else:
                db.execute("delete from proposals where id = ?", [row["id"]])
        for frames in wanted:
            _add(db, secrets.token_hex(8), recording_id, frames, made_by)
    sql = f"{_PRESENT} where proposals.recording_id = ? order by start_frame, proposals.id"
    table = study.table(sql, [recording_id]).set_index("id")
    times = {f"{end}_s": table[f"{end}_frame"].map(timeline.time_at) for end in ("start", "end")}
    return table.assign(**times).astype({"clip": "str", "decided_by": "str"})


def list_other_clips(study: Study, recording: Recording) -> list[range]:
    """The recording's clip applications that were cut in another way than from a proposal."""
    rows = study.rows(
        "select start_frame, end_frame from clips where recording_id = ? and task = ? "
        "and end_s - start_s <= ? and made_by is null",
        [recording.id, TASK, _MAX_CLIP_S],
    )
    return [_frames(row) for row in rows]


def confirm_proposal(
    study: Study,
    proposal_id: int,
    *,
    start_s: float | None = None,
    end_s: float | None = None,
    person: Person | None = None,
) -> Clip:
    """Make the proposal a clip, with another start or end if one is given."""
    row, recording = _find(study, proposal_id)
    timeline = recording.timeline
    start_s = timeline.time_at(row["start_frame"]) if start_s is None else start_s
    end_s = timeline.time_at(row["end_frame"]) if end_s is None else end_s
    frames = frames_between(timeline, start_s, end_s)
    return get_clip(study, decide(study, recording, row["key"], CONFIRMED, frames, person)["clip"])


def reject_proposal(study: Study, proposal_id: int, *, person: Person | None = None) -> None:
    """Its clip goes too, unless people's work would go with it."""
    row, recording = _find(study, proposal_id)
    decide(study, recording, row["key"], REJECTED, _frames(row), person)


def decide(
    study: Study,
    recording: Recording,
    key: str,
    state: str,
    frames: range,
    person: Person | None = None,
    edit_id: str | None = None,
) -> dict:
    """Set a proposal's state and range, and give its row. An unknown key is the person's own.

    An edit that is sent twice with one `edit_id` counts once.
    """
    if state not in STATES or not 0 < len(key) <= _MAX_KEY:
        raise InputError("The edit was not understood.")
    if not 0 <= frames.start < frames.stop <= len(recording.timeline.times):
        raise InputError("A clip must end after it starts, and lie within its recording.")
    person, edit_id = person or get_owner(study), edit_id or secrets.token_hex(16)
    with study.write() as db:

        def present() -> dict:
            return next(db.query(f"{_PRESENT} where key = ?", [key]), {})

        if not present():
            _add(db, key, recording.id, frames, person.name)
        if (row := present())["recording_id"] != recording.id:
            raise InputError("That proposal is of another recording.")
        if not db.execute("select 1 from decisions where edit_id = ?", [edit_id]).fetchone():
            if (state, frames) != (row["state"], _frames(row)):
                _recut(db, recording, row, frames if state == CONFIRMED else None, person)
            edit = {"edit_id": edit_id, "proposal_id": row["id"], "person_id": person.id}
            span = {"start_frame": frames.start, "end_frame": frames.stop}
            db.table("decisions").insert(edit | span | {"state": state})
        return present()


def _recut(
    db: Database, recording: Recording, row: dict, frames: range | None, person: Person
) -> None:
    """Put a clip of these frames, or none, in place of the proposal's."""
    before = row["clip_id"] and db.table("clips").get(row["clip_id"])
    if before:
        delete_clip(db, before["id"])
    if frames is None:
        return
    clip_id, is_new = cut_frames(db, recording, frames, TASK)
    if not is_new:
        raise InputError("That range is a clip already.")
    is_adjusted = frames != range(row["proposed_start"], row["proposed_end"])
    done = "adjusted and confirmed" if is_adjusted else "confirmed"
    about = {name: before[name] for name in ("name", "folded_name", *DETAILS)} if before else {}
    about["made_by"] = f"proposed by {row['proposed_by']}, {done} by {person.name}"
    db.table("clips").update(clip_id, about)
    db.table("proposals").update(row["id"], {"clip_id": clip_id})


def _find(study: Study, proposal_id: int) -> tuple[dict, Recording]:
    if (row := study.row(f"{_PRESENT} where proposals.id = ?", [int(proposal_id)])) is None:
        raise InputError(f"The study has no proposal {proposal_id}.")
    return row, get_recording(study, row["recording_id"])


def _add(db: Database, key: str, recording_id: int | None, frames: range, made_by: str) -> None:
    span = {"start_frame": frames.start, "end_frame": frames.stop}
    db.table("proposals").insert(
        {"key": key, "recording_id": recording_id, "made_by": made_by} | span
    )


def _taken(stored: list[dict]) -> list[range]:
    """The ranges that people have decided on, as they were proposed and as they are now."""
    touched = [row for row in stored if row["decided_by"] is not None]
    proposed = [range(row["proposed_start"], row["proposed_end"]) for row in touched]
    return [*proposed, *map(_frames, touched)]


def _same(a: range, b: range) -> bool:
    """Whether they share over half of the first."""
    return min(a.stop, b.stop) - max(a.start, b.start) > len(a) / 2


def _frames(row: dict) -> range:
    return range(row["start_frame"], row["end_frame"])
