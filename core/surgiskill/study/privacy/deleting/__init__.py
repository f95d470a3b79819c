"""Delete recordings or a person for good, with all that the study has derived from them."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout
from sqlite_utils import Database

from surgiskill.errors import InputError
from surgiskill.study import audit
from surgiskill.study.exchange.sources import Sources
from surgiskill.study.motion.traces import forget_measures
from surgiskill.study.privacy.deleting import files, models, people
from surgiskill.study.privacy.deleting.rows import among, column, follow, unused, wipe_free_space
from surgiskill.study.safekeeping.snapshots import BACKUPS
from surgiskill.study.store import Study
from surgiskill.words import count, some

_COUNTED = {
    "clips": "clip",
    "pictures": "still",
    "ratings": "rating",
    "assignments": "assignment",
    "drawn_boxes": "annotated box",
    "ranges": "marked range",
    "analyses": "analysis",
    "releases": "release",
}


@dataclass(frozen=True)
class Deletion:
    """What `delete` would remove. Printing it says so in words."""

    recordings: dict[int, str]
    person: str | None
    keep_operations: bool
    with_models: bool
    rows: dict[str, int]  # by table
    files: dict[str, list[Path]]
    released: set[int]  # clips whose release is taken back
    models: list[models.Fitted]
    sources: list[Path]  # the user's own files, which stay
    mentions: dict[str, int]  # texts with the person's name, which stay
    twins: list[str]  # other recordings of the same files, which stay

    def lines(self) -> list[str]:
        counted = {noun: self.rows.get(table, 0) for table, noun in _COUNTED.items()}
        others = sum(self.rows.values()) - sum(counted.values()) - len(self.recordings)
        rows = _list(counted | {"other row": others})
        fitted = "Models fitted on it, which " + ("go too" if self.with_models else "stay")
        lines = {
            "Person": self.person,
            "Recordings": some(list(self.recordings.values())),
            "From the database": rows,
            "From the study's folder": _list({k: len(paths) for k, paths in self.files.items()}),
            "Releases taken back": _list({"clip": len(self.released)}),
            fitted: "; ".join(each.text for each in self.models),
            "Other recordings of the same file, which stay": some(self.twins),
            "Others' words that name them, which stay": _list(self.mentions),
            "Your own files, which stay": some([str(path) for path in self.sources]),
        }
        return [
            *(f"{title}: {text}." for title, text in lines.items() if text),
            *["No stored model was fitted on it."] * (not self.models),
            "Backups and exports outside the study's folder still hold it.",
        ]

    def __str__(self) -> str:
        return "\n".join(self.lines())

    __repr__ = __str__


def plan_deletion(
    study: Study,
    *,
    recordings: Sequence[int | str] = (),
    person: str | None = None,
    keep_operations: bool = False,
    with_models: bool = False,
) -> Deletion:
    """Say what would go with these recordings, or with this person. It changes nothing.

    A person takes along what they operated, unless `keep_operations` is set. Models that were
    fitted on any of it are named, and go only `with_models`.
    """
    if isinstance(recordings, str) or bool(recordings) == bool(person):
        raise InputError("Give a list of recordings to delete, or a person.")
    ids = list(map(Sources(study).recording_id, recordings)) if recordings else []
    with study.read() as db:
        return _plan(study, db, ids, person, keep_operations, with_models)[0]


def delete(study: Study, plan: Deletion) -> Deletion:
    """Carry out a plan, and give what went. It cannot be undone.

    Files go before rows, so a deletion that was cut off can be asked for again.
    """
    ids = [] if plan.person else list(plan.recordings)
    with study.write() as db:
        _refuse_while_working(study, db)
        now, rows = _plan(study, db, ids, plan.person, plan.keep_operations, plan.with_models)
        if _work_of(now) != _work_of(plan):
            raise InputError("More or less would go than was shown, so nothing did. Look again.")
        who = people.find_someone(study, db, plan.person) if plan.person else None
        files.remove_files(study, [path for paths in now.files.values() for path in paths])
        for trained in list(models.find_trained(study, db, rows)):
            models.forget(study, db, trained)
        for model in now.models if plan.with_models else []:
            models.remove_model(study, db, model)
        _delete_rows(db, rows)
        if who:
            audit.record_in(db, audit.DELETE, "person", person=people.unname(db, who))
        for clip_id in now.released:
            people.take_back(db, clip_id)
        for recording_id in now.recordings:
            audit.record_in(db, audit.DELETE, "recording", recording=recording_id)
    wipe_free_space(study)
    return now


def _plan(
    study: Study,
    db: Database,
    ids: list[int],
    person: str | None,
    keep_operations: bool,
    with_models: bool,
) -> tuple[Deletion, dict[str, str]]:
    """Also the condition for each table's rows that go."""
    for path in (study.folder / BACKUPS).glob("before-restore-*.zip"):
        raise InputError(
            f"{BACKUPS}/{path.name}: is the only copy of the work that a restore replaced, and may "
            "hold what is to be deleted. Delete it, or move it out of the study, first."
        )
    who = people.find_someone(study, db, person) if person else None
    roots = {"recordings": among("id", ids)}
    if who:
        roots = people.find_roots(db, who, keep_operations=keep_operations)
    rows = follow(db, roots, people.SPARED)
    rows.pop("people", None)
    names = dict(db.execute(f"select id, name from recordings where {rows['recordings']}"))
    for missing in set(ids) - set(names):
        raise InputError(f"The study has no recording {missing}.")
    deletion = Deletion(
        recordings=names,
        person=who.name if who else None,
        keep_operations=keep_operations,
        with_models=with_models,
        rows={table: db.table(table).count_where(where) for table, where in rows.items()},
        files=files.find_files(study, db, rows),
        released=people.find_released(db, rows),
        models=list(
            models.find_models(study, db, rows, list(models.find_trained(study, db, rows)))
        ),
        sources=files.find_sources(study, db, rows),
        mentions=people.find_mentions(db, who, rows) if who else {},
        twins=_find_twins(db, list(names)),
    )
    return deletion, rows


def _find_twins(db: Database, ids: list[int]) -> list[str]:
    """A trainee's upload, and a part of a longer recording, are stored apart from the same file."""
    sql = f"""
        with files (id, hash) as (
            select id, substr(sha256, 1, 64) from recordings
            union all select recording_id, sha256 from parts
        )
        select distinct name from recordings join files using (id) where not {among("id", ids)}
            and hash in (select hash from files where {among("id", ids)})
    """
    return [name for (name,) in db.execute(sql)]


def _work_of(plan: Deletion) -> tuple:
    work = [plan.rows.get(table) for table in ("clips", "ratings", "drawn_boxes", "ranges")]
    return plan.recordings, work, plan.with_models and plan.models


def _refuse_while_working(study: Study, db: Database) -> None:
    """A job in hand could write a copy or an export of it afterwards."""
    for (title,) in db.execute("select title from jobs where state = 'running'").fetchall()[:1]:
        try:
            with FileLock(study.folder / ".worker.lock", blocking=False):
                return  # the row was left by a crash
        except Timeout:
            raise InputError(f"A job is running ({title}). Wait for it, or cancel it.") from None


def _delete_rows(db: Database, rows: Mapping[str, str]) -> None:
    """With those that no foreign key leads to, and those that are left with nothing in them."""
    forget_measures(db, column(db, "id", "analyses", rows))
    for digest in files.find_digests(db, rows):
        db.execute("delete from signal_features where instr(key, ?)", [digest])
    clips = column(db, "id", "clips", rows) | column(db, "clip_id", "ratings", rows)
    tasks = f"select task from clips where {among('id', clips)}"
    db.execute(f"delete from comparisons where task in ({tasks})")
    emptied = {
        "rounds": among("id", column(db, "round_id", "assignments", rows)),
        "batches": among("id", column(db, "batch_id", "sheets", rows) - {None}),
        "layers": "source is not null",  # named after a file
    }
    for table, where in rows.items():
        db.execute(f"delete from {table} where {where}")
    for table, where in emptied.items():
        db.execute(f"delete from {table} where {' and '.join([where, *unused(db, table)])}")
    _delete_jobs(db)


def _delete_jobs(db: Database) -> None:
    """Those with nothing left to work on, and all that have ended: any message can name a file."""
    db.execute("delete from jobs where state not in ('queued', 'running')")
    tables = {"recording_id": "recordings", "clip_id": "clips", "clips": "clips"}
    tables |= {"round_id": "rounds", "detector_id": "detectors"}
    known = {table: column(db, "id", table, {table: "1"}) for table in set(tables.values())}
    for job_id, arguments in db.execute("select id, arguments from jobs").fetchall():
        for name, given in json.loads(arguments).items():
            ids = given if isinstance(given, list) else [given]
            if name in tables and given and known[tables[name]].isdisjoint(ids):
                db.execute("delete from jobs where id = ?", [job_id])


def _list(counts: Mapping[str, int]) -> str:
    return ", ".join(count(number, noun) for noun, number in counts.items() if number)
