"""Layers: each person's annotations, and each imported file's, are kept apart.

That is what lets two people label one frame and be compared. `drawn` and `ranges` say which layer
counts where several cover one place.
"""

import pandas as pd
from sqlite_utils import Database

from surgiskill.study.people import Person
from surgiskill.study.store import Study

# For a query that joins `layers`.
LAYER_NAME = "coalesce(source, (select name from people where id = layers.person_id))"


def person_layer(db: Database, person: Person) -> int:
    return _layer(db, "person_id", person.id)


def open_own_layer(study: Study, person: Person) -> int:
    with study.write() as db:
        return person_layer(db, person)


def source_layer(db: Database, source: str) -> int:
    """The layer of what is imported under this name, usually a file's."""
    return _layer(db, "source", source)


def list_layers(study: Study, recording_id: int) -> pd.DataFrame:
    """The layers with work on a recording, by id and the fullest first: `name, person_id`, and
    how many `frames` and `ranges`."""
    return study.table(
        f"""
        select id, {LAYER_NAME} as name, person_id,
            sum(is_frame) as frames, sum(not is_frame) as ranges
        from layers join (
            select layer_id, 1 as is_frame from seen_frames where recording_id = ?1
            union all select layer_id, 0 from ranges where recording_id = ?1
        ) on layer_id = id group by id order by count(*) desc
        """,
        [int(recording_id)],
    ).set_index("id")


def _layer(db: Database, column: str, value: int | str) -> int:
    find = f"select id from layers where {column} = ?"
    add = f"insert into layers ({column}) values (?) returning id"
    return (db.execute(find, [value]).fetchall() or db.execute(add, [value]).fetchall())[0][0]
