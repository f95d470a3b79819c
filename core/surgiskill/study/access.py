"""Which clips are a person's own."""

import json
from collections.abc import Sequence

from surgiskill.study.people import RESEARCHER, TRAINEE, Person
from surgiskill.study.store import Study
from surgiskill.words import fold, plain_name


def own_clips(study: Study, person: Person) -> set[int]:
    """The clips that the person operated. An upload is its uploader's, whatever its surgeon."""
    name = fold(person.surgeon or person.name)
    surgeons = study.rows("select distinct surgeon from clips where surgeon != ''")
    own = [row["surgeon"] for row in surgeons if fold(row["surgeon"]) == name]
    rows = study.rows(
        "select id from clips left join uploads on clip_id = id "
        "where iif(person_id, person_id = ?, surgeon in (select value from json_each(?)))",
        [person.id, json.dumps(own)],
    )
    return {row["id"] for row in rows}


def upload_ids(study: Study) -> set[int]:
    """Trainees' uploads, and clips cut from them. Raters get one only if a researcher picks it."""
    uploaded = "select recording_id from uploads join clips on id = clip_id"
    sql = f"select id from clips where recording_id in ({uploaded})"
    return {row["id"] for row in study.rows(sql)}


def own_operations(study: Study, people: Sequence[Person]) -> list[set[int]]:
    """For each person, the clips of each operation and recording that may be theirs."""
    with study.read() as db:
        sql = "select distinct surgeon from clips where surgeon != ''"
        surgeons = {name: plain_name(name) for (name,) in db.execute(sql)} if people else {}
        names = [{plain_name(each.name), plain_name(each.surgeon or each.name)} for each in people]
        spellings = [{name for name, plain in surgeons.items() if plain in own} for own in names]
        sql = "select id, surgeon, recording_id, coalesce(operation, '') from clips"
        clips = db.execute(sql).fetchall() if any(spellings) else []
    folded = {operation: fold(operation) for operation in {clip[3] for clip in clips}}
    found = []
    for own in spellings:
        recordings = {recording for _, surgeon, recording, _ in clips if surgeon in own}
        operations = {folded[name] for _, surgeon, _, name in clips if surgeon in own and name}
        found.append(
            {i for i, _, r, name in clips if r in recordings or folded[name] in operations}
        )
    return found


def may_see_clip(study: Study, person: Person, clip_id: int) -> bool:
    """With its name and tracks. Raters never may: they reach a video through an assignment."""
    return person.role == RESEARCHER or (
        person.role == TRAINEE and clip_id in own_clips(study, person)
    )


def may_see_copy(study: Study, person: Person, copy_id: str) -> bool:
    sql = (
        "select clips.id from copies join clips using (recording_id, start_frame, end_frame) "
        "where copies.id = ?"
    )
    return person.role == RESEARCHER or any(
        may_see_clip(study, person, row["id"]) for row in study.rows(sql, [copy_id])
    )
