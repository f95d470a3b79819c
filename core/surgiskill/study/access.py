"""Which clips are a person's own."""

from collections.abc import Sequence

from surgiskill.study.people import RESEARCHER, TRAINEE, Person
from surgiskill.study.store import Study
from surgiskill.words import fold, plain_name


def own_clips(study: Study, person: Person) -> set[int]:
    """The clips that the person operated. An upload is its uploader's, whatever its surgeon."""
    name = fold(person.surgeon or person.name)
    rows = study.rows("select id, surgeon, person_id from clips left join uploads on clip_id = id")
    own = {each for each in {row["surgeon"] for row in rows} if each and fold(each) == name}
    return {
        row["id"]
        for row in rows
        if (row["person_id"] == person.id if row["person_id"] else row["surgeon"] in own)
    }


def upload_ids(study: Study) -> set[int]:
    """Trainees' uploads, and clips cut from them. Raters get one only if a researcher picks it."""
    uploaded = "select recording_id from uploads join clips on id = clip_id"
    sql = f"select id from clips where recording_id in ({uploaded})"
    return {row["id"] for row in study.rows(sql)}


def own_operations(study: Study, people: Sequence[Person]) -> list[set[int]]:
    """For each person, the clips of each operation and recording that may be theirs."""
    with study.read() as db:
        surgeons = [name for (name,) in db.execute("select distinct surgeon from clips") if name]
        names = [{plain_name(each.name), plain_name(each.surgeon or each.name)} for each in people]
        spellings = [{name for name in surgeons if plain_name(name) in own} for own in names]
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
