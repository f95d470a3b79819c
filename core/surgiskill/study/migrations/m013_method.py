"""The version of the method that made each analysis."""

from sqlite_utils import Database


def migrate(db: Database) -> None:
    db.execute("alter table analyses add column method integer not null default 1")
