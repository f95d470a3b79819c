"""The study's own vocabularies: instruments for boxes; phases, events and gestures for ranges.

Work refers to a label by id, so renaming or removing one never touches it.
"""

from collections.abc import Iterable

import pandas as pd
from sqlite_utils import Database

from surgiskill.errors import InputError
from surgiskill.formats.gestures import MAX_NAME, name_gesture
from surgiskill.labels import COLOURS, GESTURE, INSTRUMENT, KINDS
from surgiskill.study.store import Study
from surgiskill.words import fold

MAX_LABELS = 1000  # of one kind


def list_vocabulary(study: Study) -> pd.DataFrame:
    """`kind, label, uses, is_removed`. A removed label is listed while some work has it."""
    return study.table(
        """
        select kind, name as label, coalesce(sum(uses), 0) as uses, min(is_removed) as is_removed
        from labels left join (
            select label_id, count(*) as uses from drawn_boxes group by 1
            union all select label_id, count(*) from ranges group by 1
        ) on label_id = id
        group by kind, name having sum(uses) or not min(is_removed) order by min(id)
        """
    ).astype({"is_removed": bool})


def read_labels(study: Study) -> list[dict]:
    """`id, kind, name, is_removed`, oldest first. Merged labels share a name."""
    return study.rows("select id, kind, name, is_removed from labels order by id")


def add_label(study: Study, kind: str, name: str) -> None:
    """Offer a new label, or a removed one again."""
    with study.write() as db:
        # A renamed label gives up its old name.
        sql = "update labels set first_name = name where kind = ? and first_name = ?"
        db.execute(sql, [kind, _clean(kind, name)])
        label_id = store_labels(db, kind, [name])[name]
        db.execute("update labels set is_removed = 0 where id = ?", [label_id])


def rename_label(study: Study, kind: str, name: str, new_name: str) -> None:
    """Renaming a label to the name of another merges the two."""
    _change(study, kind, name, "name = ?", _clean(kind, new_name))


def remove_label(study: Study, kind: str, name: str) -> None:
    """Stop offering a label. The boxes and ranges that have it keep it."""
    _change(study, kind, name, "is_removed = ?", True)


def detector_names(study: Study) -> dict[str, str]:
    """For each instrument's present and first name, what detectors call it.

    That is its present name, except that the starter's instruments keep the starter's names.
    """
    rows = study.rows("select * from labels where kind = ? order by id desc", [INSTRUMENT])
    kept = {row["name"]: row["first_name"] for row in rows if row["first_name"] in COLOURS}
    return {
        row[column]: kept.get(row["name"], row["name"])
        for column in ("first_name", "name")
        for row in rows
    }


def store_labels(db: Database, kind: str, names: Iterable[str]) -> dict[str, int]:
    """The id for each name as given. New ones are added; a renamed one answers to its old name."""
    rows = db.execute(
        "select id, name, first_name from labels where kind = ? order by id desc", [kind]
    ).fetchall()
    known = {first: i for i, _, first in rows} | {name: i for i, name, _ in rows}
    ids = {}
    for given in dict.fromkeys(names):
        if (name := _clean(kind, given)) not in known:
            if len(known) >= MAX_LABELS:
                raise InputError(f"A study can have {MAX_LABELS:,} {kind} labels at most.")
            add = "insert into labels (kind, name, first_name) values (?1, ?2, ?2) returning id"
            known[name] = db.execute(add, [kind, name]).fetchall()[0][0]
        ids[given] = known[name]
    return ids


def _change(study: Study, kind: str, name: str, setting: str, value: object) -> None:
    with study.write() as db:
        sql = f"update labels set {setting} where kind = ? and name = ?"
        if not db.execute(sql, [value, kind, _clean(kind, name)]).rowcount:
            raise InputError(f"The study has no {kind} {name!r}.")


def _clean(kind: str, name: str) -> str:
    if kind not in KINDS:
        raise InputError(f"There is no kind of label {kind!r}; choose from {', '.join(KINDS)}.")
    if not 0 < len(name := name_gesture(name) if kind == GESTURE else fold(name)) <= MAX_NAME:
        raise InputError(f"A label needs 1 to {MAX_NAME} characters.")
    return name
