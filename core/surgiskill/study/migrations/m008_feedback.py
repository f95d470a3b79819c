"""Trainees' uploads, and what a researcher has released to them."""

from sqlite_utils import Database

from surgiskill.study.migrations.sql import NOW, run


def migrate(db: Database) -> None:
    tables = f"""
    create table uploads (
        clip_id integer primary key references clips on delete cascade,
        person_id integer not null references people,
        title text not null, sha256 text not null, bytes integer not null, created {NOW}
    ) strict;
    create table releases (
        clip_id integer primary key references clips on delete cascade,
        scores text not null, comments text not null, basis text not null,
        person_id integer not null references people, created {NOW}
    ) strict;
    create table examples (
        clip_id integer primary key references clips on delete cascade,
        key text not null unique, with_video integer not null,
        person_id integer not null references people, created {NOW}
    ) strict
    """
    run(db, tables)
