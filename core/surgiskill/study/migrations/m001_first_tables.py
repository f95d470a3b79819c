"""People, recordings, ratings, analyses, models and jobs."""

from sqlite_utils import Database

from surgiskill.study.migrations.sql import NOW, run


def migrate(db: Database) -> None:
    tables = f"""
    create table settings (name text primary key, value text not null) strict;

    create table people (
        id integer primary key, name text not null, folded_name text not null unique,
        role text not null, surgeon text, created {NOW}
    ) strict;
    create table links (
        token_hash text primary key,
        person_id integer not null references people on delete cascade,
        expires text not null
    ) strict;

    create table recordings (
        id integer primary key autoincrement,
        name text not null, path text not null,
        sha256 text not null unique, bytes integer not null, modified_ns integer not null,
        created {NOW}
    ) strict;
    create index recordings_path on recordings (path);
    create table videos (
        recording_id integer primary key references recordings on delete cascade,
        width integer not null, height integer not null,
        quarter_turns integer not null, interlaced integer not null,
        origin_s real not null, is_indexed integer not null, seekable integer not null,
        frames integer not null, duration_s real not null,
        times blob not null
    ) strict;
    create table signals (
        recording_id integer primary key references recordings on delete cascade,
        digest text not null, channels text not null, hz real not null, frames integer not null,
        offset_s real not null default 0
    ) strict;
    create index signals_digest on signals (digest);
    create table signal_features (key text primary key, measured blob not null) strict;
    create table gestures (
        recording_id integer not null references recordings on delete cascade,
        start_s real not null, end_s real not null, gesture text not null, source text not null
    ) strict;
    create index gestures_recording on gestures (recording_id, start_s);

    create table clips (
        id integer primary key autoincrement,
        name text not null, folded_name text not null unique,
        recording_id integer not null references recordings,
        start_frame integer not null, end_frame integer not null,
        start_s real not null, end_s real not null,
        task text not null, surgeon text, operation text, date text, level text,
        created {NOW},
        check (end_frame > start_frame)
    ) strict;
    create index clips_recording on clips (recording_id);
    create table tasks (name text primary key, instruments text not null) strict;

    create table items (
        name text primary key, low real not null, high real not null, guessed integer not null
    ) strict;
    create table rubrics (
        id integer primary key, name text not null, version integer not null,
        definition text not null, created {NOW},
        unique (name, version)
    ) strict;
    create table rounds (
        id integer primary key autoincrement,
        name text not null, folded_name text not null unique,
        rubric_id integer not null references rubrics,
        per_clip integer not null, is_open integer not null default 1, created {NOW}
    ) strict;
    create table assignments (
        id integer primary key autoincrement, key text not null unique,
        round_id integer not null references rounds on delete cascade,
        person_id integer not null references people,
        clip_id integer not null references clips,
        position integer not null, repeat integer not null, reference text,
        answer text, is_done integer not null default 0
    ) strict;
    create unique index assignments_order on assignments (person_id, round_id, position);
    create index assignments_clip on assignments (clip_id);
    create table answers (
        id integer primary key, edit_id text not null,
        assignment_id integer not null references assignments,
        answer text not null, created {NOW},
        unique (assignment_id, edit_id)
    ) strict;
    create table flags (
        assignment_id integer not null references assignments,
        flag text not null, is_cleared integer not null default 0,
        primary key (assignment_id, flag)
    ) strict;
    create table ratings (
        id integer primary key autoincrement,
        clip_id integer not null references clips,
        rater text not null, item text not null references items, score real not null,
        round text not null, repeat integer not null, kind text not null,
        source text not null, created {NOW}
    ) strict;
    create unique index ratings_once on ratings (item, clip_id, rater, round, repeat, kind);
    create index ratings_clip on ratings (clip_id);

    create table analyses (
        id integer primary key autoincrement,
        clip_id integer not null references clips on delete cascade,
        detector text not null, rate_hz real not null, created {NOW},
        unique (clip_id, detector, rate_hz)
    ) strict;
    create table boxes (
        analysis_id integer not null references analyses on delete cascade,
        frame integer not null, time_s real not null, track_id integer not null,
        label text not null, score real not null,
        x1 real not null, y1 real not null, x2 real not null, y2 real not null,
        sample integer not null, detected_label text not null,
        primary key (analysis_id, frame, track_id)
    ) strict, without rowid;
    create table relabels (
        id integer primary key, edit_id text not null unique,
        analysis_id integer not null references analyses on delete cascade,
        track_id integer not null, label text not null,
        person_id integer not null references people, created {NOW}
    ) strict;
    create index relabels_analysis on relabels (analysis_id);
    create table features (
        analysis_id integer not null references analyses on delete cascade,
        label text not null, measured text not null,
        primary key (analysis_id, label)
    ) strict, without rowid;

    create table models (
        id integer primary key autoincrement,
        task text not null, target text not null, kind text not null, source text not null,
        validation text not null,
        parameters text not null, detectors text not null, data_hash text not null,
        metrics text not null, correlations text not null, created {NOW}
    ) strict;
    create table model_clips (
        model_id integer not null references models on delete cascade,
        clip_id integer not null references clips,
        analysis_id integer references analyses,
        truth real not null, held_out real not null, withheld text,
        primary key (model_id, clip_id)
    ) strict, without rowid;
    create table comparisons (task text primary key, result text not null, created {NOW}) strict;

    create table copies (
        id text primary key,
        recording_id integer not null references recordings on delete cascade,
        start_frame integer not null, end_frame integer not null, variant text not null,
        unique (recording_id, start_frame, end_frame, variant)
    ) strict;

    create table jobs (
        id integer primary key autoincrement,
        kind text not null, arguments text not null, title text not null,
        state text not null default 'queued', progress real not null default 0,
        attempts integer not null default 0, message text not null default '',
        seen integer not null default 0, created {NOW}
    ) strict;
    create index jobs_state on jobs (state);
    create index jobs_request on jobs (kind, arguments);

    insert into settings values ('id', lower(hex(randomblob(8))))
    """
    run(db, tables)
