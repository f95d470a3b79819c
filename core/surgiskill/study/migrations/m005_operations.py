"""Recordings of several files or of boxes alone, and proposed clips."""

from sqlite_utils import Database

from surgiskill.study.migrations.sql import NOW, run


def migrate(db: Database) -> None:
    tables = f"""
    create table parts (
        recording_id integer not null references recordings on delete cascade,
        position integer not null, path text not null,
        sha256 text not null, bytes integer not null, modified_ns integer not null,
        width integer not null, height integer not null,
        quarter_turns integer not null, interlaced integer not null,
        origin_s real not null, is_indexed integer not null, seekable integer not null,
        frames integer not null, duration_s real not null,
        times blob not null,
        primary key (recording_id, position)
    ) strict;

    create table box_tables (
        recording_id integer primary key references recordings on delete cascade,
        width integer not null, height integer not null,
        fps real not null, frames integer not null,
        rate_hz real not null, made_by text not null
    ) strict;
    create table detections (
        recording_id integer not null references box_tables on delete cascade,
        frame integer not null, label text not null, score real not null,
        x1 real not null, y1 real not null, x2 real not null, y2 real not null
    ) strict;
    create index detections_frame on detections (recording_id, frame);

    create table proposals (
        id integer primary key autoincrement, key text not null unique,
        recording_id integer not null references recordings on delete cascade,
        start_frame integer not null, end_frame integer not null, made_by text not null,
        clip_id integer references clips on delete set null
    ) strict;
    create index proposals_recording on proposals (recording_id);
    create index proposals_clip on proposals (clip_id);
    create table decisions (
        id integer primary key, edit_id text not null unique,
        proposal_id integer not null references proposals on delete cascade,
        person_id integer not null references people, state text not null,
        start_frame integer not null, end_frame integer not null, created {NOW}
    ) strict;
    create index decisions_proposal on decisions (proposal_id);
    alter table clips add column made_by text
    """
    run(db, tables)
