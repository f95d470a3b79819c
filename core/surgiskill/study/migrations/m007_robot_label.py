"""The starter detector's label for robot instruments."""

from sqlite_utils import Database


def migrate(db: Database) -> None:
    db.execute(
        "insert into labels (kind, name, first_name) select 'instrument', 'robot', 'robot' "
        "where not exists "
        "(select 1 from labels where kind = 'instrument' and 'robot' in (name, first_name))"
    )
