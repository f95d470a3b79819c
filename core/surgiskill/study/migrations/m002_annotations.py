"""Boxes, ranges and batches. Gestures become ranges."""

from sqlite_utils import Database

from surgiskill.study.migrations.sql import NOW, run

_FIRST_LABELS = {
    "instrument": "grasper,clipper,hook,bipolar,scissors,irrigator,specimenbag",
    "phase": "preparation,calot triangle dissection,clipping and cutting,gallbladder dissection,"
    "gallbladder packaging,cleaning and coagulation,gallbladder retraction",
    "event": "clip application",
    "gesture": ",".join(f"G{number}" for number in range(1, 16)),
}


def migrate(db: Database) -> None:
    tables = f"""
    create table pictures (
        recording_id integer not null references recordings on delete cascade,
        frame integer not null, name text not null, path text not null, sha256 text not null,
        width integer not null, height integer not null, operation text not null,
        primary key (recording_id, frame), unique (sha256, name)
    ) strict;
    create table labels (
        id integer primary key, kind text not null, name text not null,
        first_name text not null, is_removed integer not null default 0
    ) strict;
    create table layers (
        id integer primary key autoincrement,
        person_id integer unique references people, source text unique,
        check ((person_id is null) != (source is null))
    ) strict;

    create table seen_frames (
        recording_id integer not null references recordings on delete cascade,
        frame integer not null, layer_id integer not null references layers,
        is_checked integer not null, is_edited integer not null, changed real not null,
        primary key (recording_id, frame, layer_id)
    ) strict, without rowid;
    create table drawn_boxes (
        key text not null unique, layer_id integer not null references layers,
        recording_id integer not null references recordings on delete cascade,
        frame integer not null, label_id integer not null references labels, track_id integer,
        x1 real not null, y1 real not null, x2 real not null, y2 real not null,
        occluded integer not null, origin text not null, made_by text not null
    ) strict;
    create index drawn_boxes_frame on drawn_boxes (recording_id, layer_id, frame);
    create table followed (
        recording_id integer not null references recordings on delete cascade,
        gap text not null, boxes blob not null,
        primary key (recording_id, gap)
    ) strict;
    create table ranges (
        key text not null unique, layer_id integer not null references layers,
        recording_id integer not null references recordings on delete cascade,
        label_id integer not null references labels,
        start_s real not null, end_s real not null, on_signal integer not null,
        made_by text not null, changed real not null
    ) strict;
    create index ranges_recording on ranges (recording_id, layer_id);

    create table batches (
        id integer primary key autoincrement,
        name text not null, folded_name text not null unique, kind text not null,
        rate_hz real not null, seed integer not null, created {NOW}
    ) strict;
    create table sheets (
        id integer primary key autoincrement, key text not null unique,
        batch_id integer references batches, layer_id integer not null references layers,
        recording_id integer not null references recordings on delete cascade,
        start_frame integer not null, end_frame integer not null,
        start_s real not null default 0, end_s real not null default 0,
        name text not null default '',
        state text not null default 'open', note text not null default ''
    ) strict;
    create index sheets_place on sheets (recording_id, layer_id);
    create table edits (
        id text primary key, person_id integer not null references people,
        layer_id integer not null references layers,
        recording_id integer not null references recordings on delete cascade,
        changes text not null, has_ranges integer not null, notice text not null, created {NOW}
    ) strict;
    create index edits_place on edits (recording_id, layer_id)
    """
    run(db, tables)
    db.conn.executemany(
        "insert into labels (kind, name, first_name) values (?1, ?2, ?2)",
        [(kind, name) for kind, names in _FIRST_LABELS.items() for name in names.split(",")],
    )
    gestures_become_ranges = """
    insert into labels (kind, name, first_name) select distinct 'gesture', gesture, gesture
        from gestures where gesture not in (select name from labels where kind = 'gesture');
    insert into layers (source) select 'imported gestures' from gestures limit 1;
    insert into ranges select hex(randomblob(8)), layers.id, recording_id, labels.id,
            start_s, end_s, 1, gestures.source, 0
        from gestures, layers join labels on kind = 'gesture' and name = gesture;
    drop table gestures
    """
    run(db, gestures_become_ranges)
