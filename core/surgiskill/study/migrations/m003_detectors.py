"""The study's own detectors."""

from sqlite_utils import Database

from surgiskill.study.migrations.sql import NOW


def migrate(db: Database) -> None:
    db.execute(
        f"""
        create table detectors (
            id integer primary key autoincrement, recipe text not null, options text not null,
            sides text not null default '{{}}', curve text not null default '[]',
            version text, report text, created {NOW}
        ) strict
        """
    )
    db.execute("alter table sheets add column picked text")
