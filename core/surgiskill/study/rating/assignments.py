"""A rater's side of a round: the clips that wait, and saving answers.

Raters know an assignment only by its random key, which says nothing about the clip.
"""

import json
from dataclasses import asdict, dataclass

from surgiskill.rating.answers import IDENTIFIABLE, Answer
from surgiskill.rating.rubrics import Rubric
from surgiskill.rating.table import PRACTICE, RATING
from surgiskill.study import audit
from surgiskill.study.access import own_operations
from surgiskill.study.copies import ask_for_playback
from surgiskill.study.people import Person
from surgiskill.study.rating.ratings import write_ratings
from surgiskill.study.store import Study

AHEAD = 8
_SELECT = """
    select assignments.*, rounds.name as round, definition, task,
        recording_id, start_frame, end_frame
    from assignments join rounds on rounds.id = round_id join rubrics on rubrics.id = rubric_id
        join clips on clips.id = clip_id
    where person_id = ?1
"""
# The frames in which someone has seen a patient's identity. Nobody else is shown any of them.
FLAGGED = f"""
    select recording_id, start_frame, end_frame from flags
        join assignments on assignments.id = assignment_id join clips on clips.id = clip_id
    where flag = '{IDENTIFIABLE}' and not is_cleared
"""
HELD_BACK = f"""
    select clips.id from ({FLAGGED}) as flagged join clips using (recording_id)
    where clips.start_frame < flagged.end_frame and clips.end_frame > flagged.start_frame
"""
_SHOWN = f"""
    and is_open and clip_id not in (select value from json_each(?2)) and (
        clip_id not in ({HELD_BACK})
        or assignments.id in (select assignment_id from flags where flag = '{IDENTIFIABLE}')
    )
"""


@dataclass(frozen=True)
class Queue:
    """What the Rate page is told. `last` is the clip before, so that undo outlives a reload."""

    clips: list[dict]
    last: dict | None
    total: int


def is_in_a_round(study: Study, person: Person) -> bool:
    return bool(study.row("select 1 from assignments where person_id = ? limit 1", [person.id]))


def get_queue(study: Study, person: Person) -> Queue:
    """The person's next clips. One whose video cannot be made is passed over."""
    values = _values(study, person)
    with study.read() as db:
        sql = f"select id, is_done from ({_SELECT} {_SHOWN}) order by round_id, position"
        listed = db.execute(sql, values).fetchall()

    def describe(number: int) -> dict | None:
        row = study.rows(f"{_SELECT} and assignments.id = ?2", [person.id, listed[number][0]])[0]
        state = ask_for_playback(study, row["recording_id"], _frames(row))
        return None if state == "failed" else _describe(row, number + 1, state == "ready")

    clips: list[dict] = []
    for number in (number for number, (_, is_done) in enumerate(listed) if not is_done):
        clips += filter(None, [describe(number)])
        if len(clips) == AHEAD:
            break
    before = range(clips[0]["number"] - 1 if clips else len(listed))
    last = next((describe(number) for number in reversed(before) if listed[number][1]), None)
    return Queue(clips, last, len(listed))


def _describe(row: dict, number: int, is_ready: bool) -> dict:
    """Nothing here may tell a repeat from a first showing, or name anyone."""
    return {
        "key": row["key"],
        "number": number,
        "ready": is_ready,
        "task": row["task"].replace("_", " "),
        "practice": row["reference"] is not None,
        "rubric": json.loads(row["definition"]),
        "answer": json.loads(row["answer"] or "null") or asdict(Answer()),
    }


def find_range(study: Study, person: Person, key: str) -> tuple[int, range] | None:
    """The recording and frames of an assignment that the person may watch now."""
    row = study.row(f"{_SELECT} {_SHOWN} and key = ?3", [*_values(study, person), key])
    return (row["recording_id"], _frames(row)) if row else None


def save_answer(
    study: Study, person: Person, key: str, answer: Answer, edit_id: str, *, undo: bool = False
) -> dict[str, float] | None:
    """Store the form as it now stands. For a finished practice clip, give the reference.

    An edit that is sent twice counts once. Every edit is kept in a log, but only an `undo` reopens
    a finished form or drops a flag or comment, so another device that is behind wipes nothing.
    """
    with study.write() as db:
        if not (rows := list(db.query(f"{_SELECT} and key = ?2", [person.id, key]))):
            raise LookupError("The person has no such assignment.")
        row, text = rows[0], json.dumps(asdict(answer))
        audit.about(clip=row["clip_id"])
        answer.check(rubric := Rubric.from_json(row["definition"]))
        is_new = db.execute(
            "insert or ignore into answers (edit_id, assignment_id, answer) values (?, ?, ?)",
            [edit_id, row["id"], text],
        ).rowcount
        is_done = answer.is_done(rubric)
        if is_new and (is_done or undo or not row["is_done"]):
            if row["answer"] and not undo:
                answer = answer.keeping(Answer(**json.loads(row["answer"])))
                text = json.dumps(asdict(answer))
            db.table("assignments").update(row["id"], {"answer": text, "is_done": is_done})
            kind = PRACTICE if row["reference"] else RATING
            occasion = (row["clip_id"], person.name, row["round"], row["repeat"], kind)
            db.execute(
                "delete from ratings where (clip_id, rater, round, repeat, kind) = (?, ?, ?, ?, ?) "
                "and item in (select value from json_each(?))",
                [*occasion, json.dumps(list(rubric.scales))],
            )
            write_ratings(
                db, [(*occasion, *pair) for pair in answer.ratings(rubric).items()], "round"
            )
            flags = [row["id"], json.dumps(answer.flags)]
            db.execute(
                "delete from flags where assignment_id = ? "
                "and flag not in (select value from json_each(?))",
                flags,
            )
            db.execute("insert or ignore into flags select ?, value, 0 from json_each(?)", flags)
    return json.loads(row["reference"]) if row["reference"] and is_done else None


def _values(study: Study, person: Person) -> list:
    # Asked afresh, since a clip's surgeon can be filled in after its round was made.
    return [person.id, json.dumps(list(own_operations(study, [person])[0]))]


def _frames(row: dict) -> range:
    return range(row["start_frame"], row["end_frame"])
