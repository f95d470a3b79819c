"""The camera's motion, scenes and quality. An earlier analysis is known by having no quality."""

from sqlite_utils import Database

from surgiskill.study.migrations.sql import run


def migrate(db: Database) -> None:
    statements = """
    alter table analyses add column width integer;
    alter table analyses add column height integer;
    alter table analyses add column quality text;
    update analyses set (width, height) = (
        select width, height from clips join videos using (recording_id) where clips.id = clip_id
    );
    alter table boxes add column scene integer not null default 1;
    alter table boxes add column entry_deg real;
    create table camera (
        analysis_id integer not null references analyses on delete cascade,
        frame integer not null, time_s real not null, scene integer not null, view text not null,
        pan_x real, pan_y real, zoom real, roll_deg real,
        light real not null, sharpness real not null,
        primary key (analysis_id, frame)
    ) strict, without rowid
    """
    run(db, statements)
