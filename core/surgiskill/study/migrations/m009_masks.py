"""What is hidden of each recording, and which parts have been searched for it."""

from sqlite_utils import Database

from surgiskill.study.migrations.sql import run


def migrate(db: Database) -> None:
    tables = """
    create table masks (
        recording_id integer primary key references recordings on delete cascade,
        has_inside integer, confirmed text,
        person_id integer references people on delete set null
    ) strict;
    create table mask_searches (
        recording_id integer not null references masks on delete cascade,
        start_frame integer not null, end_frame integer not null,
        primary key (recording_id, start_frame)
    ) strict, without rowid;
    create table mask_covers (
        recording_id integer not null references masks on delete cascade,
        start_frame integer not null, end_frame integer not null,
        x1 real, y1 real, x2 real, y2 real, reason text not null
    ) strict;
    create index mask_covers_frame on mask_covers (recording_id, start_frame)
    """
    run(db, tables)
