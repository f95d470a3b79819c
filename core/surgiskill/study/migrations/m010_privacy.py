"""The audit log, and the secret from which pseudonyms are made."""

import secrets

from sqlite_utils import Database

from surgiskill.study.migrations.sql import NOW, run


def migrate(db: Database) -> None:
    # The ids refer to nothing, since an entry outlives what it is about.
    tables = f"""
    create table audit (
        id integer primary key, at {NOW}, person_id integer, account text not null,
        via text not null, action text not null, what text not null,
        clip_id integer, recording_id integer, subject_id integer
    ) strict;
    create index audit_views on audit (person_id, action, at)
    """
    run(db, tables)
    db.execute("insert into settings values ('secret', ?)", [secrets.token_hex(32)])
