"""What is a person's: as someone invited, as the rater in a file, and as a surgeon."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass

import pandas as pd
from sqlite_utils import Database

from surgiskill.errors import InputError
from surgiskill.rating.answers import IDENTIFIABLE
from surgiskill.study.people import DELETED, OWNER
from surgiskill.study.privacy.deleting.rows import among, column, staying
from surgiskill.study.privacy.pseudonyms import Pseudonyms
from surgiskill.study.store import Study
from surgiskill.words import fold, plain_name

# Corrections and decisions that others' work rests on. They stay, as a deleted person's.
_KEPT = ("edits", "relabels", "decisions", "releases", "examples")
SPARED = [(table, "people") for table in (*_KEPT, "assignments")]
# A clip in which they saw a patient's identity must not go back to raters when they leave.
_WARNING = f"flag = '{IDENTIFIABLE}' and not is_cleared"
# Where others may have typed a name, by what it is called.
_TYPED = {
    "comment": (
        "assignments",
        "(select group_concat(json_extract(value, '$.text'), ' ') "
        "from json_each(answer, '$.comments'))",
    ),
    "note": ("sheets", "note"),
    "round": ("rounds", "name"),
    "annotation batch": ("batches", "name"),
    "clip": ("clips", "name || ' ' || coalesce(operation, '')"),
    "recording": ("recordings", "name || ' ' || path"),
    "imported file": ("layers", "source"),
}


@dataclass(frozen=True)
class Someone:
    """`id` is None for a name that is only in ratings or in clips' details."""

    id: int | None
    name: str
    surgeon: str


def find_someone(study: Study, db: Database, name: str) -> Someone:
    name = Pseudonyms(study).restore(pd.Series([name], dtype="str")).item()
    if fold(name) == OWNER:
        raise InputError("The owner cannot be deleted.")
    for row in list(db.query("select * from people where folded_name = ?", [fold(name)])):
        return Someone(row["id"], row["name"], row["surgeon"] or row["name"])
    places = [("ratings", "rater"), ("clips", "surgeon"), ("people", "surgeon")]
    if not any(_spellings(db, *place, name) for place in places):
        raise InputError(f"The study has no person, rater or surgeon named {name!r}.")
    return Someone(None, name, name)


def find_roots(db: Database, who: Someone, *, keep_operations: bool) -> dict[str, str]:
    """A recording goes unless another surgeon has a clip in it. Then only their own clips do."""
    operated = "0" if keep_operations else _is_named(db, "clips", "surgeon", who.surgeon)
    uploads = "select recording_id from uploads join clips on id = clip_id where person_id"
    uploaded = f"recording_id in ({uploads} = {who.id or 0})"
    own = f"{uploaded} or ({operated} and recording_id not in ({uploads} != {who.id or 0}))"
    clips = column(db, "id", "clips", {"clips": own})
    others = f"surgeon is not null and not {among('id', clips)}"
    shared = column(db, "recording_id", "clips", {"clips": others})
    place = "recording_id, start_frame, end_frame"
    assigned = f"assignment_id in (select id from assignments where person_id = {who.id or 0})"
    warned = f"select assignment_id from flags where {_WARNING}"
    return {
        "assignments": f"person_id = {who.id or 0} and id not in ({warned})",
        "answers": assigned,
        "flags": f"{assigned} and not ({_WARNING})",
        "people": f"id = {who.id or 0}",
        "ratings": _is_named(db, "ratings", "rater", who.name),
        "recordings": among("id", column(db, "recording_id", "clips", {"clips": own}) - shared),
        "clips": among("id", clips),
        **dict.fromkeys(
            ["copies", "sheets"],
            f"({place}) in (select {place} from clips where {among('id', clips)})",
        ),
    }


def find_released(db: Database, rows: Mapping[str, str]) -> set[int]:
    """The clips that stay, but whose release may hold a score or a comment that goes."""
    answered = {"assignments": among("id", column(db, "assignment_id", "answers", rows))}
    judged = column(db, "clip_id", "ratings", rows) | column(db, "clip_id", "assignments", answered)
    released = column(db, "clip_id", "releases", {"releases": among("clip_id", judged)})
    return released - column(db, "id", "clips", rows)


def find_mentions(db: Database, who: Someone, rows: Mapping[str, str]) -> dict[str, int]:
    """How many texts that stay have the person's name in them."""
    names = {f"_{plain_name(name)}_" for name in (who.name, who.surgeon)}
    rows = {**rows, "assignments": f"{rows['assignments']} or person_id = {who.id or 0}"}
    return {
        noun: sum(
            any(name in f"_{plain_name(text)}_" for name in names)
            for text in filter(None, staying(db, value, table, rows))
        )
        for noun, (table, value) in _TYPED.items()
    }


def take_back(db: Database, clip_id: int) -> None:
    """Other raters' comments stay in it, so that one that was held back is so next time too."""
    sql = (
        "select trim(json_extract(value, '$.text')) from assignments, "
        "json_each(answer, '$.comments') where clip_id = ?"
    )
    texts = {text for (text,) in db.execute(sql, [clip_id])}
    comments = json.loads(db.table("releases").get(clip_id)["comments"])
    kept = json.dumps([each for each in comments if each[1] in texts])
    db.table("releases").update(clip_id, {"scores": "{}", "basis": "", "comments": kept})


def unname(db: Database, who: Someone) -> int:
    """Leave a row with no name, which keeps its id from going to someone else. Gives that id."""
    person_id = who.id or db.execute("select coalesce(max(id), 0) + 1 from people").fetchone()[0]
    nameless = f"deleted person {person_id}"
    # No name folds to capitals, so nobody can be invited into this row.
    db.execute(
        "insert into people (id, name, folded_name, role) values (?1, ?2, upper(?2), ?3) "
        "on conflict do update set name = ?2, folded_name = upper(?2), role = ?3, surgeon = null",
        [person_id, nameless, DELETED],
    )
    db.execute("update assignments set answer = null, is_done = 1 where person_id = ?", [person_id])
    for table, name, old in [
        *((table, "made_by", who.name) for table in ("drawn_boxes", "ranges", "proposals")),
        *((table, "surgeon", who.surgeon) for table in ("clips", "people")),
    ]:
        sql = f"update {table} set {name} = ? where {_is_named(db, table, name, old)}"
        db.execute(sql, [nameless])
    for text in column(db, "made_by", "clips", {"clips": "made_by is not null"}):
        new = re.sub(f"(?<= by ){re.escape(who.name)}(?=, |$)", nameless, text)
        db.execute("update clips set made_by = ?1 where made_by = ?2 and ?1 != ?2", [new, text])
    return person_id


def _spellings(db: Database, table: str, name: str, wanted: str) -> list[str]:
    found = column(db, name, table, {table: f"{name} is not null"})
    return sorted(each for each in found if fold(each) == fold(wanted))


def _is_named(db: Database, table: str, name: str, wanted: str) -> str:
    texts = (
        f"cast(x'{each.encode().hex()}' as text)" for each in _spellings(db, table, name, wanted)
    )
    return f"{name} in ({', '.join(texts)})"
